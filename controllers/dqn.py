"""Deep Q-learning (Mnih et al., 2015), with double Q (van Hasselt et al., 2016) and n-step returns.

A network Q takes the observation, and gives a value for each action. It learns from batches of
replayed transitions, by going down the gradient of Huber's loss of the error

    r₁ + γ r₂ + … + γⁿ Q⁻(s', argmax Q(s', ·)) − Q(s, a)

where Q⁻ is an older copy of Q, which holds the target still. A run begins with random actions, from
which the scales of the inputs and of the reward are taken, so that their units do not matter.

Every observed number is an input, but with a lidar the robot's place is left out. In a world that
takes commands, a mask such as `spin_mask` is only advice for tables, and is not followed.
"""

from collections import deque
from itertools import pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from robosim_controllers.network import Layers, adam, backward, forward, initialise

from robosim.abstraction.explanation import Line, Update, readings
from robosim.abstraction.network_inputs import INPUT_SCALES, NetworkInputs
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Name, PositiveCount, Share
from robosim.errors import about
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Step, View
from robosim.learning.experience import Experience, ReplayBuffer, joined, mirror_half
from robosim.learning.explaining import State, Telling, chosen, counted
from robosim.learning.parameters import Ramp
from robosim.learning.tabular.survey import Wandering

RANDOM_STEPS = 2000  # before the first update
REWARD_SIZE = 0.2  # the root mean square of those steps' rewards, once scaled

Few = Annotated[int, Meta(ge=1, le=16)]
Many = Annotated[int, Meta(ge=1, le=1024)]


class Dqn(Controller):
    """Q-learning by a small neural network, on the raw observation."""

    independent_learners = True
    reads_every_field = True
    costly = True
    fixed_keys = ("hidden", "replay", "frames", "ignore")

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        epsilon: Share | Ramp = Ramp(1.0, 0.05, 20_000)
        learning_rate: Share | Ramp = Ramp(0.001, 0.00005, 100_000)  # Adam's step size, or a ramp
        # Units in each hidden layer.
        hidden: Annotated[tuple[Many, ...], Meta(max_length=8)] = (64, 64)
        n_step: Few = 3  # rewards that a target adds up before it uses the network's estimate
        batch_size: Many = 128  # replayed transitions in each update
        update_every: Many = 8  # steps between updates
        target_every: PositiveCount = 125  # updates between copies of the network to Q⁻
        # Transitions that it keeps, and saves with the run.
        replay: Annotated[int, Meta(ge=RANDOM_STEPS, le=10**7)] = 50_000
        frames: Few = 1  # how many of the latest observations it sees
        # Observed fields that it may not see, such as ["movers"].
        ignore: Annotated[tuple[Name, ...], Meta(max_length=4096)] = ()
        mirror: bool = False  # it also learns from each transition's left-right image

    @classmethod
    def unused(cls, parameters: object) -> set[str]:
        return {"alpha", "spin_mask", "hold"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        keys, spec, known = self.parameters, self.spec, self.agent.tables.get(INPUT_SCALES)
        most = None if known is None else known.shape[-1]
        self.inputs = NetworkInputs(spec.observation, keys.ignore, most)
        if known is None:
            with about("ignore"):
                self.inputs.require(keys.ignore)
        self._mirror = self._images() if keys.mirror and self.learning else None

        seen = keys.frames, len(self.inputs.names)
        self.scales = self._table(INPUT_SCALES, 2, seen[1], fill=1.0)
        self.reward_scale = self._table("reward scale", 1, fill=1.0)[:, 0]
        self.updates = self._table("updates", 1, dtype=np.int64)[:, 0]
        self.replay = ReplayBuffer(self._table, keys.replay, seen, spec.actions)
        sizes = keys.frames * self.inputs.width, *keys.hidden, spec.actions
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
        self.networks, self.targets = self._layers("layer", shapes), self._layers("target", shapes)
        self.moments = self._layers("moments", [(2, *it) for it in shapes])
        if known is None:
            for network in self.networks:
                initialise(network, self.rng)

        self._copies = {it: np.flatnonzero(self.learner == it) for it in np.unique(self.learner)}
        self._wander = Wandering(spec.copies, self.rng)
        self._seen = np.zeros((spec.copies, *seen), np.float32)  # the latest frame first
        self._starting = np.ones(spec.copies, bool)
        self._recent: deque[tuple[Experience, Flags]] = deque(maxlen=keys.n_step)
        self.values = np.zeros((spec.copies, spec.actions))

    def act(self, view: View) -> Ints:
        self._seen, allowed = self._with(view, self._starting), self._allowed(view)
        for learner, copies in self._copies.items():
            inputs = self._encoded(learner, self._seen[copies])
            self.values[copies] = forward(self.networks[learner], inputs)[-1]
        if not self.learning:
            return best_of(self.values, allowed)
        exploring = self.rng.random((self.spec.copies, 1)) < self.epsilon
        actions = best_of(np.where(exploring, self.rng.random(allowed.shape), self.values), allowed)
        untrained = self.updates[self.learner] == 0
        return np.where(untrained, self._wander(allowed), actions) if untrained.any() else actions

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        self._seen = np.roll(self._seen, -1, axis=1)  # so that the view replaces the latest frame
        return self.act(view)

    def learn(self, step: Step) -> None:
        after, discount = self._with(step.after), self.gamma * ~step.terminated
        allowed = self._allowed(step.after)
        latest = Experience(self._seen, step.action, step.reward, discount, after, allowed)
        self._recent.append((latest, step.ended))
        if len(self._recent) < self.parameters.n_step:
            return
        experience, every = joined(self._recent), self.parameters.update_every
        for learner, copies in self._copies.items():
            earlier = max(self.replay.added[learner], RANDOM_STEPS)
            self.replay.add(learner, experience, copies)
            for _ in range(earlier // every, self.replay.added[learner] // every):
                self.errors[copies] = self._update(learner)

    def observe(self, step: Step) -> None:
        self._starting = step.ended

    def _update(self, learner: int) -> float:
        """Learn from one batch. Return the mean size of its errors, in the reward's own units."""
        keys, network, target = self.parameters, self.networks[learner], self.targets[learner]
        if self.updates[learner] == 0:
            self._find_scales(learner)
        if self.updates[learner] % keys.target_every == 0:
            for layer, copy in zip(network, target, strict=True):
                copy[:] = layer
        batch = self.replay.sample(learner, keys.batch_size, self.rng)
        if self._mirror:
            mirror_half(batch, *self._mirror)
        batch = batch._replace(
            before=self._encoded(learner, batch.before),
            reward=batch.reward * self.reward_scale[learner],
            after=self._encoded(learner, batch.after),
        )
        errors, gradient = errors_and_gradient(network, target, batch)
        self.updates[learner] += 1
        rate, updates = self.now(keys.learning_rate), int(self.updates[learner])
        for layer, slopes, moments in zip(network, gradient, self.moments[learner], strict=True):
            adam(layer, slopes, moments, rate, updates)
        return np.abs(errors).mean() / self.reward_scale[learner]

    def _find_scales(self, learner: int) -> None:
        held = self.replay.held(learner)
        self.scales[learner] = self.inputs.scales_of(held.after[:, 0])
        size = np.sqrt(np.mean(np.square(held.reward, dtype=float)) / self.parameters.n_step)
        self.reward_scale[learner] = REWARD_SIZE / size if size else 1.0

    def _with(self, view: View, starting: Flags | None = None) -> Floats:
        """Return the frames once a view has joined them. An episode's first fills them all."""
        frame = self.inputs.measure(view.observation)[:, None]
        frames = np.concatenate([frame, self._seen[:, :-1]], axis=1)
        return frames if starting is None else np.where(starting[:, None, None], frame, frames)

    def _encoded(self, learner: int, frames: Floats) -> Floats:
        return self.inputs.encode(frames, self.scales[learner]).reshape(len(frames), -1)

    def _allowed(self, view: View) -> Flags:
        """A world that takes any command bars no action: its mask is advice, meant for tables."""
        return view.allowed | bool(self.spec.command)

    def _images(self) -> tuple[Ints, Floats, Ints]:
        self.require_mirrored_actions()
        return *self.inputs.mirror(), np.array(self.spec.action_mirror)

    def _table(self, name: str, *shape: int, fill: float = 0.0, dtype: type = np.float32) -> Array:
        return self.table(name, *shape, fill=fill, dtype=dtype)

    def _layers(self, name: str, shapes: list) -> list[Layers]:
        """Return each learner's part of the tables "NAME 1", "NAME 2" and so on."""
        tables = [self._table(f"{name} {n}", *shape) for n, shape in enumerate(shapes, 1)]
        return [list(layers) for layers in zip(*tables, strict=True)]

    def notes(self) -> Data:
        return {"values": self.values[0] / self.reward_scale[0]}

    def explain_act(self, view: View) -> Telling:
        action, seen = int((yield)[0]), readings(self.spec.observation, view.observation[0])
        state = State(self.values[:1] / self.reward_scale[0], np.array([0]), seen)
        choice = state.choice(self.spec.action_names, self._allowed(view)[0])
        choice = chosen(choice, action, self.epsilon)
        if self.learning and not self.updates[0]:
            why = f"Its first {RANDOM_STEPS:,} steps are random."
            return [replace(choice, exploring=True, why=why)]
        return [choice]

    def explain_learn(self, step: Step) -> Telling:
        def value() -> float:
            values = forward(self.networks[0], self._encoded(0, self._seen[:1]))[-1]
            return float(values[0, step.action[0]] / self.reward_scale[0])

        keys, earlier, old = self.parameters, int(self.updates[0]), value()
        yield
        kept = f"The step is kept for replay, in targets of {counted(keys.n_step, 'reward')}."
        if not (updates := int(self.updates[0]) - earlier):
            due = f"every {keys.update_every}" if earlier else f"only after {RANDOM_STEPS:,}"
            return [Update("No update", remark=f"{kept} The network learns {due} steps.")]
        lines = (
            Line("mean |δ| in the last batch", "", float(self.errors[0])),
            Line("Q(s, a)", "", value(), old),
        )
        remark = (
            f"{kept} The network made {counted(updates, 'update')}, each on {keys.batch_size} "
            f"replayed steps of any copy, at a learning rate of {self.now(keys.learning_rate):.3g}."
        )
        if self.sharing:
            remark += " It may also have learned between the choice and this update."
        return [Update("The network", lines, remark)]

    def table_meaning(self) -> dict[str, list]:
        names, values = self.inputs.names, self.inputs.values
        inputs = [(name, [*values.get(place, ())]) for place, name in enumerate(names)]
        return {"states": inputs, "actions": [*self.spec.action_names]}


def best_of(values: Floats, allowed: Flags) -> Ints:
    return np.where(allowed, values, -np.inf).argmax(axis=1)


def errors_and_gradient(
    network: Layers, target: Layers, batch: Experience
) -> tuple[Floats, Layers]:
    """Return a batch's TD errors, and the gradient of their mean Huber loss with the targets fixed.

    That loss is error² / 2 up to an error of 1, and grows evenly from there.
    """
    rows = np.arange(len(batch.action))
    best = best_of(forward(network, batch.after)[-1], batch.allowed)
    targets = batch.reward + batch.discount * forward(target, batch.after)[-1][rows, best]
    signals = forward(network, batch.before)
    errors = targets - signals[-1][rows, batch.action]
    slopes = np.zeros_like(signals[-1])
    slopes[rows, batch.action] = -errors.clip(-1, 1) / len(rows)
    return errors, backward(network, signals, slopes)
