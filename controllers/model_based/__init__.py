"""Model-based learning on one body: Dyna (Sutton, 1990) for a pendulum, in seconds of experience.

    1. Move at random for a second.
    2. Fit a model to all that has been seen (model.py, fitting.py).
    3. Plan a table on the model, over a grid of states (planner.py, grid.py).
    4. Try the table for a few seconds (policy.py). Go to 2, until trials succeed.

It is told which fields are positions and speeds, and their limits. It is never told a mass, a
length, a force, a delay or the scene's equations, and its cost is its own, not the scene's reward.
"""

from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from robosim_controllers.model_based import planner
from robosim_controllers.model_based.fitting import BROAD_SMOOTHING, Regression, Trial, disagree
from robosim_controllers.model_based.memory import PROVEN, Ending, Entry, Memory, Plan
from robosim_controllers.model_based.model import Model, within_a_turn
from robosim_controllers.model_based.planner import CATCH, Task, rehearse
from robosim_controllers.model_based.policy import GridPolicy
from threadpoolctl import threadpool_limits

from robosim.abstraction import Fields
from robosim.arrays import Array, Flags, Floats
from robosim.checking import PositiveCount
from robosim.errors import BadInput
from robosim.learning.controller import Context, Layout, Step, TrialLearner, View
from robosim.learning.parameters import Parameters
from robosim.spec import Spec

# In seconds:
EXPLORING = 1.0  # of random commands, before the first model
SHORTEST_TRIAL = 2.0  # that a table is given to get the pole up
STANDING = 2.0  # for which the pole must stand, for a trial to succeed
LASTING = 10.0  # for which it must stand in the last trial, if it is still swaying
FORESIGHT = 0.2  # over which the model's forecasts run
FITTED, FITTED_OF_EACH = 30.0, 10.0  # the most that is fitted, in all and of any one trial

# Noise on a trial's commands, as a share of the drive that matches gravity. A swing-up has it until
# it succeeds. A pole that only balances always has it, or it would hardly move, and teach nothing.
SWINGING_DITHER, BALANCING_DITHER = 0.1, 0.35
SWAY = 0.04  # radians from upright, on average, beyond which a standing pole has not settled
STALLED = 3  # failed trials, after which the grid is refined


class ModelBasedParameters(Parameters, frozen=True, kw_only=True):
    successes: PositiveCount = 3  # training stops once so many trials in a row have succeeded
    # Never stop: balance for as long as each episode lasts, and learn again after any fall.
    keep_going: bool = False


class ModelBased(TrialLearner):
    """Learns a model of one body from short trials, and plans a table on it."""

    Parameters = ModelBasedParameters

    # Of the trial that is under way, in seconds but for the last:
    standing: float  # for how long the pole has stood
    deadline: float  # by when it must have stood; infinite once it has
    next_draw: float  # when the noise next changes
    noise: float  # its size, as a share of the full command

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "gamma", "epsilon"} | ({"successes"} if parameters.keep_going else set())

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.task, self.names = briefing(self.spec)
        fields = Fields(self.spec.observation)
        self.columns: Any = [fields.column(name) for name in self.names]
        self.full_command = self.spec.command[0].high
        self.held = np.zeros(self.spec.copies)  # the latest commands, from −1 to 1
        self.memory = Memory(self.agent.tables)
        self.policy = self._policy(self.memory.plan())
        if self.learning:
            if not self.agent.steps:  # a table from another run is tried, but its body was another
                self.memory.keep_only_the_plan()
            self.between_trials()

    # Within a trial.

    def act(self, view: View) -> Floats:
        if self.policy:
            command = self.policy.choose(view, self.rng.random)
        else:
            command = np.zeros((self.spec.copies, 1))
        if self.learning and self.noise:
            command += self.full_command * self._random_command()
        return command.clip(-self.full_command, self.full_command)

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        """A real body has moved on unseen, with its motor cut. That breaks a trial's record."""
        if self.spec.one_body:
            self.broken = self.learning and self.seconds > 0
            if self.policy:
                self.policy.starting = changed.copy()
        return self.act(view)

    def _random_command(self) -> float:
        """Hold each draw for a moment. With no table yet, start gently and keep off the ends."""
        dt, (x, v, _, _) = self.task.dt, self.state
        if self.seconds >= self.next_draw:
            self.next_draw = self.seconds + self.rng.uniform(0.04, 0.2)
            self.drawn = self.rng.choice([-1, 1]) * self.rng.uniform(0.3, 1)
        if self.policy:
            return self.noise * self.drawn
        if abs(heading_for := x + 0.2 * v) > self.task.position_limit / 3:
            self.drawn = -np.copysign(self.drawn, heading_for)
        return min(1.0, 0.2 + 2 * len(self.memory.experience) * dt) * self.drawn

    def learn(self, step: Step) -> None:
        """Keep the transition, unless the record is broken or a device gave no reading."""
        if self.seconds and (self.broken or not self.ticks):
            return
        readings, dt = self._readings(step)[..., 0], self.task.dt
        if not self.seconds:
            self._remember(readings[0], np.zeros(2), None)
        for (before, after), command in zip(pairwise(readings), self._commands(step), strict=True):
            self._remember(after, (after - before)[:2] / dt, command[0])
            self.seconds += dt
            self.standing = self.standing + dt if abs(self.state[2]) < self.task.upright else 0.0

    def _readings(self, step: Step) -> Floats:
        """Return the readings at each tick of a step. Any that a device missed lie on a line."""
        before, after = (view.observation[:, self.columns].T for view in (step.before, step.after))
        after[1] = before[1] + within_a_turn(after[1] - before[1])
        return np.linspace(before, after, max(1, self.ticks) + 1)

    def _commands(self, step: Step) -> list[Floats]:
        """Return the commands in each tick of a step. The old one holds until the new one comes."""
        return [*[self.held] * (self.ticks - 1), step.action[:, 0] / self.full_command]

    def _remember(self, readings: Floats, differences: Floats, command: float | None) -> None:
        x, angle, *measured = readings
        v, omega = measured or differences
        self.state = np.array([x, v, within_a_turn(angle), omega])
        self.memory.add(self.number, self.state, command)

    def observe(self, step: Step) -> None:
        if self.policy:
            for missed in self._readings(step)[1:-1] if self.ticks > 1 else ():
                self.policy.track(self.held, missed)
            self.policy.observe(step)
        self.held = np.where(step.ended, 0.0, step.action[:, 0] / self.full_command)

    def verdict(self, step: Step) -> bool | None:
        if (ending := self._ending(step)) is None:
            return None
        self.memory.log = [*self.memory.log, Entry(self.seconds, ending)]
        if not self.parameters.keep_going:
            self.finished = self._successes() >= self.parameters.successes
        return ending == Ending.SUCCEEDED

    def _ending(self, step: Step) -> Ending | None:
        if not self.policy:
            return Ending.EXPLORED if self._explored() or step.ended[0] or self.broken else None
        if self.broken:
            return Ending.CUT_SHORT
        if step.ended[0]:
            lasted = self.standing > 0 and not step.terminated[0]
            return Ending.SUCCEEDED if lasted else Ending.FAILED
        if self.standing > STANDING - self.task.dt / 2:
            if self.deadline < np.inf:
                self.doubtful = self._is_last() and self._sways()
            self.noise, self.patience, self.deadline = 0.0, 0.0, np.inf  # only a fall ends it now
            waits = self.parameters.keep_going or (self.doubtful and self.standing < LASTING)
            return None if waits else Ending.SUCCEEDED
        if abs(self.state[2]) < CATCH:
            if self.noise:  # a new table gets one try at the top, which teaches what it lacks
                self.patience = SHORTEST_TRIAL
            return Ending.FAILED if self.seconds >= self.deadline else None
        return Ending.FAILED if self.seconds >= self.patience else None

    def _is_last(self) -> bool:
        return self._successes() + 1 >= self.parameters.successes

    def _sways(self) -> bool:
        """Tell whether a swung-up pole still leans. Such a sway may topple it much later."""
        assert self.policy
        angles = self.memory.trial(self.number).states[2, -round(STANDING / 2 / self.task.dt) :]
        return self.task.swings and np.abs(angles - self.policy.model.zero).mean() > SWAY

    def _explored(self) -> bool:
        return len(self.memory.experience) * self.task.dt > EXPLORING

    # Between trials.

    def between_trials(self) -> None:
        memory = self.memory
        if steps := len(memory.trial(len(memory.log)).commands):
            memory.log = [*memory.log, Entry(steps * self.task.dt, Ending.CUT_SHORT)]
        with threadpool_limits(1):  # on matrices this small, threads take three times as long
            if memory.log and not memory.log[-1].studied:
                self._review()
                self._improve()
                memory.amend(studied=True)
            self._prepare()

    def _improve(self) -> None:
        failed = self.memory.log[-1].ending == Ending.FAILED
        if self.finished or not (failed or self._explored()):
            return
        model = self._fit()
        # A swing-up that keeps succeeding stays as it is. But its first success is worth another
        # plan, since that brings the first data from the top.
        if self.task.swings and self._successes(back=1) and not failed:
            return
        plans = [Plan(*planner.plan(model, self.task, fine=self._failures() >= STALLED), model)]
        if proven := self.memory.plan(PROVEN):  # it wins a tie, if its successor has just failed
            plans.insert(0 if failed else 1, proven._replace(model=model))
            plans = [max(plans, key=lambda plan: self._rehearse(plan).success)]
        self.memory.keep(plans[0])

    def _review(self) -> None:
        """Note how the latest trial bore out the model, and what it proved of the table."""
        memory, dt, number = self.memory, self.task.dt, len(self.memory.log) - 1
        if not (plan := memory.plan()):
            return
        regression = Regression([self._fitted(number)], dt, BROAD_SMOOTHING)
        memory.amend(error=(np.sqrt(regression.errors(plan.model)) / regression.sizes).max())
        memory.forecast(number)[:] = forecast(plan.model, memory.trial(number), dt)
        ending, proven = memory.log[-1].ending, memory.plan(PROVEN)
        if ending == Ending.SUCCEEDED:
            memory.keep(plan, PROVEN)
        elif ending == Ending.FAILED and proven and np.array_equal(plan.drives, proven.drives):
            memory.keep(None, PROVEN)

    def _fit(self) -> Model:
        """Fit all the trials, or only the most recent if they show that the body has changed."""
        trials, dt = self._trials(), self.task.dt
        model = Regression(trials, dt).fit()
        seconds = dt * np.cumsum([len(trial.commands) for trial in reversed(trials)])
        count = 1 + np.count_nonzero(seconds < EXPLORING)  # the fewest that could stand alone
        earlier, recent = trials[:-count], trials[-count:]
        proven = any(entry.ending == Ending.SUCCEEDED for entry in self._current_log()[:-count])
        if earlier and disagree(earlier, recent, model, dt, proven):
            self.memory.amend(-count, changed=True)
            self.memory.keep(None, PROVEN)
            return Regression(recent, dt).fit()
        return model

    def _prepare(self) -> None:
        """Set up the next trial. A table gets about the time that the model says it needs."""
        plan, log = self.memory.plan(), self._current_log()
        self.policy, self.number = self._policy(plan), len(self.memory.log)
        self.state, self.seconds, self.standing = np.zeros(4), 0.0, 0.0
        self.broken = False  # the body has moved unseen, so the trial must end
        self.doubtful = False  # the pole has stood for long enough, but has not settled
        self.noise, self.drawn, self.next_draw = 0.0 if plan else 1.0, 0.0, 0.0
        patience = self.task.longest_swing
        if plan and log:
            gravity = min(1.0, planner.Scales.of(plan.model, self.task).gravity)
            if not self.task.swings:
                self.noise = gravity * BALANCING_DITHER / 2 ** self._failures()
            elif self.memory.plan(PROVEN):
                patience = min(patience, 2 * self._rehearse(plan).seconds + 2)
            else:
                self.noise = gravity * SWINGING_DITHER
                so_far = sum(entry.seconds for entry in log)
                patience = min(patience, 1.3 * self._rehearse(plan).seconds + 0.5, 1 + so_far)
        self.patience = max(SHORTEST_TRIAL, patience)  # seconds, to get the pole near the top
        self.deadline = self.patience + 2 * STANDING  # and to make it stand

    def _rehearse(self, plan: Plan) -> planner.Rehearsal:
        starts = np.column_stack([trial.states[:, 0] for trial in self._trials()])
        starts[2] -= plan.model.zero
        return rehearse(plan.grid, plan.drives, plan.model, self.task, starts)

    def _current_log(self) -> list[Entry]:
        """Return the trials since the body last changed."""
        log = self.memory.log
        return log[max((n for n, entry in enumerate(log) if entry.changed), default=0) :]

    def _failures(self) -> int:
        return sum(entry.ending == Ending.FAILED for entry in self._current_log())

    def _successes(self, back: int = 0) -> int:
        """Count the successes since the last failure, as it was some trials back."""
        endings = [entry.ending for entry in self._current_log()][::-1][back:]
        return [*takewhile(lambda ending: ending != Ending.FAILED, endings)].count(Ending.SUCCEEDED)

    def _trials(self) -> list[Trial]:
        """Return the trials to fit: this body's latest, up to a limit that bounds the time."""
        trials: list[Trial] = []
        for number in range(len(self.memory.log))[::-1][: len(self._current_log())]:
            if sum(len(trial.commands) for trial in trials) * self.task.dt < FITTED:
                trials.insert(0, self._fitted(number))
        return trials

    def _fitted(self, number: int) -> Trial:
        trial, steps = self.memory.trial(number), round(FITTED_OF_EACH / self.task.dt)
        return Trial(trial.states[:, : steps + 1], trial.commands[:steps])

    def _policy(self, plan: Plan | None) -> GridPolicy | None:
        return plan and GridPolicy(*plan, self.columns, self.task.dt, self.full_command)

    def as_policy(self) -> GridPolicy:
        if not self.policy:
            raise BadInput("the run has planned no table yet; go on with it by --resume")
        return self.policy

    def layouts(self) -> dict[str, Layout]:
        return {"drives": Layout([(name, None) for name in self.names[:2]], ["drive"])}


def briefing(spec: Spec) -> tuple[Task, list[str]]:
    """Return all that the learner is told: its task, and the fields of x, θ and any speeds."""
    if not (mechanism := spec.details.get("mechanism")):
        raise BadInput(
            f"model-based learns a pendulum on a driven base, and {spec.scene} does not describe "
            "itself as one; choose another controller, or a scene such as swingup or furuta"
        )
    if (dimensions := 2 * len(coordinates := mechanism["coordinates"])) > 4:
        raise BadInput(
            f"model-based plans over a grid of four dimensions, and {spec.scene} has {dimensions}; "
            "choose another controller, such as dqn"
        )
    periodic = [bool(coordinate.get("periodic")) for coordinate in coordinates]
    drives = [(field.size, field.low + field.high) for field in spec.command]
    if periodic != [False, True] or drives != [(1, 0)]:
        raise BadInput(
            "model-based needs one limited coordinate, one pole, and one command that is as strong "
            f"either way, which {spec.scene} does not have; choose another controller"
        )
    base, pole = coordinates
    speeds = [base["speed"], pole["speed"]]
    names = [base["position"], pole["position"], *(speeds if all(speeds) else ())]
    return Task(spec.dt, base["limit"], pole["limit"], mechanism["rise_time"]), names


def forecast(model: Model, trial: Trial, dt: float) -> Floats:
    """Return each state of a trial, as a model foresees it from a moment before."""
    steps, drives = max(1, round(FORESIGHT / dt)), trial.drives(model, dt)
    zero = np.array([[0], [0], [model.zero], [0]])
    states = trial.states - zero
    for _ in range(steps):  # near the start, a forecast runs from the first state
        states[:, 1:] = planner.advanced(model, states[:, :-1], drives, dt)
    states += zero
    states[2] = within_a_turn(states[2])
    return states
