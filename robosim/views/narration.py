"""Puts what a controller does into words, numbers and tables to draw.

A controller only acts and learns. It leaves its latest TD errors in `errors`, and the rest of its
record in `notes()`. A narrator reads those, and the tables on either side of an update. Each
`explain_NAME` here runs around the controller's method `NAME`, as learning/explaining.py describes.

Nothing in robosim imports a controller, so each narrator names the classes that it is of.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from robosim.abstraction import Abstraction
from robosim.abstraction.explanation import (
    Choice,
    Line,
    Update,
    Words,
    figure,
    filled,
    readings,
    state_in_words,
)
from robosim.abstraction.fields import PLACES
from robosim.abstraction.fuzzy import rule_in_words
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.learning.controller import Controller, Step, View
from robosim.learning.explaining import Explanation
from robosim.learning.learner import Transition
from robosim.learning.parameters import Decay, decayed
from robosim.learning.skills.skill import SkillSteps
from robosim.learning.table import Table
from robosim.views.tables import Slices, TableView, cell_middles
from robosim.views.trial_log import TrialLog
from robosim.world.kind import kind_named

PREFIX = "explain_"
MAX_Q = "max Q(s′, ·)"
NARRATORS: dict[str, type["Narrator"]] = {}  # by the name of a bundled class

Explainer = tuple[object, str, Callable[..., Explanation]]  # an object, a method's name, its hook


def narrator_for(controller: Controller) -> "Narrator":
    """Return the narrator of a controller's class, or of the nearest one that it extends."""
    for kind in type(controller).__mro__:
        bundled = kind.__module__.startswith(("robosim.", "robosim_controllers."))
        if bundled and kind.__name__ in NARRATORS:
            return NARRATORS[kind.__name__](controller, kind)
    return Narrator(controller)


# Phrases and sums that many rules share.


def sentences(*each: str) -> str:
    return " ".join(filter(None, each))


def counted(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def alpha_remark(start: float, alpha: float) -> str:
    """Say why an update's step size is not the one on the slider."""
    if figure(start) == figure(alpha):
        return ""
    return f"α has fallen from {figure(start)} with visits."


def moved_remark(name: str, new: float, now: float) -> str:
    """Say what a value is now, if traces, planning or other copies have moved it on."""
    if figure(now) == figure(new):
        return ""
    return f"After this step's other updates, {name} is {figure(now)}."


def ending_remark(terminated: bool, ended: bool, gamma: float) -> str:
    """Say what is unusual about the value of the next state."""
    if terminated:
        return "The task ended here, so nothing follows the reward."
    remarks = []
    if ended:
        remarks.append(
            "Time ran out, but the task had not ended, so what would have followed still counts."
        )
    if gamma < 0:
        remarks.append("γ is negative because the next state is the opponent's.")
    return sentences(*remarks)


def target_line(formula: str, reward: float, discount: float, future: float) -> Line:
    numbers = filled("{} + {} × {}", reward, discount, future)
    return Line(f"target = {formula}", numbers, float(reward + discount * future))


def implied_target(formula: str, reward: float, discount: float, target: float) -> Line:
    """Work back from the target that a rule used. `formula` is the reward, " + ", and the rest."""
    if not discount:
        return Line(f"target = {formula.partition(' + ')[0]}", "", target)
    future = round((target - reward) / discount, 9)
    return replace(target_line(formula, reward, discount, future), value=target)


def view_of(
    title: str, abstraction: Abstraction, q: Table, choices: Sequence[str], first: int = 0
) -> TableView:
    """Return one learner's rows of a table, or under tile coding those of its first tiling."""
    rows = slice(first, first + abstraction.states)
    return TableView(title, abstraction, q.values[rows], q.visits[rows], tuple(choices))


class Place(NamedTuple):
    """Where the first copy is in a table."""

    table: Floats
    rows: Ints  # one for each tiling
    words: Words
    row: int = -1  # in the table as it is drawn

    @property
    def values(self) -> Floats:
        return self.table[self.rows].mean(axis=0)

    def choice(self, names: Sequence[str], allowed: Flags, **more: Any) -> Choice:
        """Return what there is to choose from now."""
        values = tuple(np.where(allowed, self.values, np.nan).tolist())
        return Choice(state=self.words, row=self.row, names=tuple(names), values=values, **more)


def place_in(table: Floats, rows: Any, abstraction: Abstraction, row: int) -> Place:
    return Place(table, np.asarray(rows), state_in_words(abstraction, row), row)


def chosen(choice: Choice, taken: int, epsilon: float = 0.0, temperature: float = 0.0) -> Choice:
    """Say what was taken, and whether that was exploring. Given ε, say what its chance was."""
    values = np.array(choice.values)
    behind = np.fmax.reduce(values) - values
    best, choices = np.flatnonzero(behind == 0), np.count_nonzero(~np.isnan(values))
    exploring = taken not in best
    if not len(best):
        why = ""
    elif exploring:
        why = f"{choice.names[best[0]]} is higher{_lead(values[best[0]], values[taken])}."
    elif len(best) > 1:
        why = f"It is one of {len(best)} that tie for the highest."
    elif choices > 1:
        why = f"It is the highest{_lead(values[taken], np.nanmax(np.delete(values, taken)))}."
    else:
        why = "Nothing else was allowed."
    if (epsilon or temperature) and choices > 1:
        weights = np.exp(-behind / temperature) if temperature else behind == 0
        chance = (1 - epsilon) * weights[taken] / np.nansum(weights) + epsilon / choices
        settings = [f"ε = {epsilon:.3g}"] if epsilon else []
        if temperature:
            settings.append(f"a softmax at temperature {temperature:.3g}")
        why += f" With {' and '.join(settings)}, its chance was {100 * chance:.3g}%."
    return replace(choice, taken=taken, action=choice.names[taken], exploring=exploring, why=why)


def _lead(higher: float, lower: float) -> str:
    """Give a lead that is too small to show in the figures."""
    return f", by {higher - lower:.1g}".replace("-", "−") if figure(higher) == figure(lower) else ""


class TableEntry:
    """One value of a table, and the step size that it is due, just before an update.

    Under tile coding each is the mean over the tilings.
    """

    def __init__(self, name: str, table: Table, rows: Ints, column: int) -> None:
        self.name, self._table, self._place = name, table, (rows, column)
        self.old, visits = self.now, table.visits[self._place]
        sizes = decayed(table.alpha, table.alpha_visits, table.alpha_power, visits)
        self.alpha = float(np.mean(sizes))
        self.alpha_remark = alpha_remark(table.alpha, self.alpha)

    @property
    def now(self) -> float:
        return float(self._table.values[self._place].mean())

    def error(self, target: Line) -> Line:
        numbers = filled("{} − {}", target.value, self.old)
        return Line(f"δ = target − {self.name}", numbers, target.value - self.old)

    def update(self, title: str, target: Line, *remarks: str) -> Update:
        """Return the whole sum. Call it after the rule has run, to say where the value is now."""
        error = self.error(target)
        numbers = filled("{} + {} × {}", self.old, self.alpha, error.value)
        new = Line(f"{self.name} ← {self.name} + α δ", numbers, self.old + self.alpha * error.value)
        moved = moved_remark(self.name, new.value, self.now)
        return Update(title, (target, error, new), sentences(*remarks, self.alpha_remark, moved))


# Any controller, and a student's learner.


class Narrator:
    """Explains any controller. Of a rule that it does not know, it can give only the effect."""

    meaning = "Q(s, ·)"  # of the values that it chooses from

    def __init_subclass__(cls, of: str) -> None:
        NARRATORS.update(dict.fromkeys(of.split(), cls))

    def __init__(self, controller: Any, known: type = Controller) -> None:
        """`known` is the class that this narrator was written for, which a user's may extend."""
        self.controller, self.spec, self._known = controller, controller.spec, known
        self.earlier_choice: Choice | None = None  # made some steps before it is shown

    def explainers(self) -> Iterator[Explainer]:
        """Yield what explains each method. A user's own `explain_` methods come first."""
        self.earlier_choice, controller = None, self.controller
        classes = type(controller).__mro__
        added = classes[: classes.index(self._known)]
        for hook in {name for name in dir(self) + dir(controller) if name.startswith(PREFIX)}:
            name = hook.removeprefix(PREFIX)
            if not callable(getattr(controller, name, None)):
                continue
            # A class that replaces `act` or `learn` does not inherit the old one's explanation.
            latest = next((kind for kind in added if {name, hook} & vars(kind).keys()), None)
            if latest and hook not in vars(latest) and hook in vars(Narrator):
                yield controller, name, vars(Narrator)[hook].__get__(self)
            else:
                yield controller, name, getattr(controller, hook, None) or getattr(self, hook)

    @property
    def errors(self) -> Floats:
        """The latest TD errors of the table that is learning."""
        return self.controller.errors

    def notes(self) -> Data:
        return self.controller.notes()

    @property
    def has_states(self) -> bool:
        """Whether it goes by the states of a table, and not by what it `sees`."""
        return "q" in self.controller.agent.tables

    def sees(self) -> list[str]:
        """Return the names of the observed fields that it takes in."""
        return [field.name for field in self.spec.observation]

    def table_views(self) -> list[TableView]:
        """Return the tables to draw, the main one first."""
        q, visits = self._q(), self.controller.agent.tables.get("visits")
        if q is None:
            return []
        counts = visits[0] if visits is not None and visits.shape == q.shape else None
        abstraction = self.spec.abstraction_named()
        return [TableView("Values and policy", abstraction, q[0], counts, self.spec.action_names)]

    def learning_view(self) -> TableView | None:
        """Return the table that is learning now, if that is not "q" or else the main view."""
        return None

    def slices(self) -> Slices | None:
        """Return what can be drawn of `abstraction=auto`, once it has its scales."""
        return None

    def trial_log(self) -> TrialLog | None:
        """Return how learning by trials stands, if that is how it learns."""
        return None

    def place(self, view: View) -> Place | None:
        """Return where the first copy is in the table of action values, if there is one."""
        q, row = self._q(), int(view.state[0])
        if q is None:
            return None
        return place_in(q[self.controller.learner[0]], [row], self.spec.abstraction_named(), row)

    def explain_act(self, view: View) -> Explanation:
        action = np.asarray((yield))[0]
        if not action.ndim and (place := self.place(view)):
            return [chosen(place.choice(self.action_names(view), view.allowed[0]), int(action))]
        return [Choice(state=self.readings(view), action=self.in_words(action, view))]

    def explain_learn(self, step: Step) -> Explanation:
        place = self.place(step.before) if step.action.ndim == 1 else None
        if not place or type(self.controller).learn is Controller.learn:
            return []
        old = place.values[step.action[0]]
        yield
        line = Line("Q(s, a)", "", float(place.values[step.action[0]]), float(old))
        return [Update("The controller's own rule", (line,), self.sharing)]

    @property
    def sharing(self) -> str:
        """A sentence for where the first copy does not have its tables to itself."""
        if np.count_nonzero(self.controller.learner == self.controller.learner[0]) == 1:
            return ""
        return (
            "Other copies of the world update the same table, also between a choice and its update."
        )

    def readings(self, view: View) -> Words:
        return readings(self.spec.observation, view.observation[0], self.sees())

    def action_names(self, view: View) -> Sequence[str]:
        return kind_named(self.spec.kind).Looks.action_names(self.spec, view.observation[0])

    def in_words(self, action: Array, view: View) -> str:
        """Name the first copy's action or command."""
        if not action.ndim:
            return self.action_names(view)[int(action)]
        low, high = np.transpose([(field.low, field.high) for field in self.spec.command])
        return ", ".join(map(" ".join, readings(self.spec.command, action.clip(low, high))))

    def _q(self) -> Floats | None:
        """Return the table "q", if it has the scene's states and actions."""
        q = self.controller.agent.tables.get("q")
        return q if q is not None and q.shape[1:] == (self.spec.states, self.spec.actions) else None


class LearnerNarrator(Narrator, of="OneAtATime"):
    """Says what a student's rule did, and which known rule does that."""

    def explain_choose(self, copy: int, state: int, allowed: list[int]) -> Explanation:
        """A learner that reads `next_action` chooses while it learns, and so a step early."""
        if copy == 0:
            q, abstraction = self.controller.links[0].q, self.spec.abstraction_named()
            offered = np.isin(range(self.spec.actions), allowed)
            place = place_in(q, [state], abstraction, state)
            self.earlier_choice = chosen(place.choice(self.spec.action_names, offered), (yield))
        return []

    def explain_act(self, view: View) -> Explanation:
        yield
        return [self.earlier_choice] if self.earlier_choice else []

    def explain_learn(self, step: Step) -> Explanation:
        yield
        return []

    def explain_teach(self, copy: int, step: Transition) -> Explanation:
        if copy:
            return []
        link = self.controller.links[0]
        before, gamma = link.q.copy(), self.controller.gamma**link.duration
        yield
        entry = step.state, step.action
        old, new, ahead = float(before[entry]), float(link.q[entry]), before[step.next_state]
        futures = {MAX_Q: ahead[step.next_allowed].max()}
        if "next_action" in vars(step):
            futures = {"Q(s′, a′)": ahead[step.next_action]} | futures
        targets = [Line("target = r", "", step.reward)] if step.terminated else []
        for name, future in futures.items():
            targets.append(target_line(f"r + γ {name}", step.reward, gamma, future))
        lines = [Line("Q(s, a)", "", new, old)]
        remark = "That is not α of the way to the target of Q-learning or of Sarsa."
        for target in targets:
            if math.isclose(old + link.alpha * (target.value - old), new):
                numbers = filled("{} + {} × ({} − {})", old, link.alpha, target.value, old)
                lines = [target, Line("Q(s, a) ← Q(s, a) + α (target − Q(s, a))", numbers, new)]
                remark = ending_remark(step.terminated, step.ended, gamma)
                if step.terminated and target.filled:
                    remark = "The task ended here, and yet the next state's value was counted."
                break
        if others := int(np.count_nonzero(link.q != before) - (new != old)):
            remark = sentences(remark, f"It also changed {counted(others, 'other value')}.")
        title = f"What {self.controller.kind.__name__}.learn did"
        return [Update(title, tuple(lines), sentences(remark, self.sharing))]


# The tabular rules.


class TableNarrator(Narrator, of="Tabular"):
    """Explains a `Tabular` controller."""

    def sees(self) -> list[str]:
        left_out = self.controller.abstraction.left_out if self.controller.survey else ()
        return [name for name in super().sees() if name not in left_out]

    def slices(self) -> Slices | None:
        survey, q = self.controller.survey, self.controller.q
        if not (survey and survey.scales[0].any()):
            return None
        of_actions = q.values.shape[1] == self.spec.actions
        return Slices(survey, q, self.spec.action_names if of_actions else ("value",))

    def table_views(self) -> list[TableView]:
        if self.controller.survey:
            slices = self.slices()
            return [slices.view(pair) for pair in slices.pairs] if slices else []
        return [self.first_tiling("Values and policy", self.spec.action_names)]

    def first_tiling(self, title: str, choices: tuple[str, ...]) -> TableView:
        return view_of(title, self.controller.abstraction, self.controller.q, choices)

    def place(self, view: View) -> Place:
        rule = self.controller
        rows, abstraction = rule.states(view)[0], rule.abstraction
        if rule.survey:
            return Place(rule.q.values, rows, self.readings(view))
        row = abstraction(view.observation[:1])[0] if rule.own_states else view.state[0]
        return place_in(rule.q.values, rows, abstraction, int(row))

    def choice(self, view: View, **more: Any) -> Choice:
        return self.place(view).choice(self.action_names(view), view.allowed[0], **more)

    def entry(self, step: Step, name: str = "Q(s, a)") -> TableEntry:
        rule = self.controller
        return TableEntry(name, rule.q, rule.states(step.before)[0], step.action[0])

    def explain_act(self, view: View) -> Explanation:
        return [self.chosen(self.choice(view), int((yield)[0]))]

    def chosen(self, choice: Choice, action: int) -> Choice:
        rule = self.controller
        choice = chosen(choice, action, rule.epsilon, rule.temperature)
        if rule.survey and rule.learning and not rule.survey.scales[rule.learner[0]].any():
            why = "It acts at random until it has found the scales of what it observes."
            return replace(choice, exploring=True, why=why)
        return choice

    def td_update(
        self, step: Step, title: str, future: str, remark: str = "", entry: TableEntry | None = None
    ) -> Explanation:
        """Explain a rule whose target is r + γ × `future`, by the error that it leaves."""
        entry, gamma = entry or self.entry(step), np.ravel(step.discount(self.controller.gamma))[0]
        yield
        discount = 0.0 if step.terminated[0] else gamma
        target = implied_target(
            f"r + γ {future}", step.reward[0], discount, entry.old + self.errors[0]
        )
        remarks = [ending_remark(step.terminated[0], step.ended[0], gamma), remark]
        if step.duration is not None:
            remarks.append(f"γ is raised to the step's {figure(step.duration[0])} seconds.")
        if (tilings := self.controller.abstraction.tilings) > 1:
            remarks.append(f"Each value is the mean of {tilings} tiles, which all move.")
        return [entry.update(title, target, *remarks, self.sharing)]

    def along_traces(self, view: View, action: int, change: str = "α δ z") -> str:
        """Say how many of the first copy's traces a step is about to move, beside its own."""
        traces, state = self.controller.traces, self.controller.states(view)[0]
        count = traces.counts[0]
        if self.controller.parameters.traces == "replacing":
            own = np.isin(traces.rows[0, :count], state) & (traces.actions[0, :count] == action)
            count -= own.sum()
        if not count:
            return "No earlier step has a trace."
        return f"By {counted(count, 'trace')} z from earlier steps, values also move by {change}."


class QLearningNarrator(TableNarrator, of="QLearning"):
    def explain_learn(self, step: Step) -> Explanation:
        return self.td_update(step, "Q-learning", MAX_Q)


class QLambdaNarrator(TableNarrator, of="QLambda"):
    def explain_learn(self, step: Step) -> Explanation:
        values, variant = self.place(step.before).values, self.controller.parameters.variant
        traces = self.along_traces(step.before, step.action[0], "α (target − max Q(s, ·)) z")
        if variant == "watkins" and values[step.action[0]] < values[step.before.allowed[0]].max():
            traces = "The action was not greedy, so the traces of earlier steps are cut."
        return self.td_update(step, f"{variant.title()}'s Q(λ)", MAX_Q, traces)


class OnPolicyNarrator(TableNarrator, of="OnPolicy"):
    """Explains a rule that chooses its next action before it learns."""

    def explain_next_actions(self, step: Step) -> Explanation:
        if not step.terminated[0]:
            choice = self.chosen(self.choice(step.after), int((yield)[0]))
            why = f"{choice.why} It was chosen as a′, before the previous step's update."
            self.earlier_choice = replace(choice, why=why)
        return []

    def explain_act(self, view: View) -> Explanation:
        if self.controller.promised[0] < 0:
            return (yield from super().explain_act(view))
        return [self.earlier_choice] if self.earlier_choice else []

    def sarsa_update(self, step: Step, title: str, remark: str = "") -> Explanation:
        (update,) = yield from self.td_update(step, title, "Q(s′, a′)", remark)
        if self.earlier_choice and not step.terminated[0]:
            return [replace(update, title=f"{title}, where a′ is {self.earlier_choice.action}")]
        return [update]


class SarsaNarrator(OnPolicyNarrator, of="Sarsa"):
    def explain_learn(self, step: Step) -> Explanation:
        if self.controller.parameters.expected:
            return self.td_update(step, "Expected Sarsa", "Σ π(b|s′) Q(s′, b)")
        return self.sarsa_update(step, "Sarsa")


class SarsaLambdaNarrator(OnPolicyNarrator, of="SarsaLambda"):
    def explain_learn(self, step: Step) -> Explanation:
        return self.sarsa_update(step, "Sarsa(λ)", self.along_traces(step.before, step.action[0]))


class ActorCriticNarrator(TableNarrator, of="ActorCritic"):
    meaning = "Preferences H(s, ·)"

    def learning_view(self) -> TableView | None:
        if self.controller.abstraction.tilings > 1:
            return None
        return self.first_tiling("The actor's preferences H", self.spec.action_names)

    def chosen(self, choice: Choice, action: int) -> Choice:
        return replace(super().chosen(choice, action), meaning=self.meaning)

    def explain_learn(self, step: Step) -> Explanation:
        rule, place = self.controller, self.place(step.before)
        behind = place.values[step.before.allowed[0]] - place.values[step.action[0]]
        chance = np.exp(-np.logaddexp.reduce(behind / rule.temperature))
        critic, actor = TableEntry("V(s)", rule.critic, place.rows, 0), self.entry(step, "H(s, a)")
        own = "This α is critic_alpha; the slider's is the actor's."
        (first,) = yield from self.td_update(step, "The critic", "V(s′)", own, critic)
        numbers = filled("{} + {} × {} × (1 − {})", actor.old, actor.alpha, self.errors[0], chance)
        new = float(actor.old + actor.alpha * self.errors[0] * (1 - chance))
        line = Line("H(s, a) ← H(s, a) + α δ (1 − π(a|s))", numbers, new)
        remarks = [actor.alpha_remark, "Each other action b moves by −α δ π(b|s)."]
        if rule.parameters.lambda_:
            remarks.append("In both tables, earlier steps move along their traces.")
        remarks.append(moved_remark(actor.name, new, actor.now))
        return [first, Update("The actor", (line,), sentences(*remarks))]


class DynaNarrator(TableNarrator, of="DynaQ"):
    def explain_learn(self, step: Step) -> Explanation:
        updates = counted(self.controller.parameters.planning_steps, "more update")
        planning = f"Then it makes {updates} of this kind, on steps that it draws from its model."
        return self.td_update(step, "Dyna-Q's real step", MAX_Q, planning)


class SweepingNarrator(TableNarrator, of="PrioritizedSweeping"):
    def explain_learn(self, step: Step) -> Explanation:
        entry, keys = self.entry(step), self.controller.parameters
        yield
        formula = f"target = r(s, a) + γ Σ p(s′|s, a) {MAX_Q}"
        target = Line(formula, "", float(entry.old + self.errors[0]))
        queued = abs(self.errors[0]) > keys.threshold
        remark = sentences(
            "The step joins the model, which gives r and p.",
            "The pair is queued by |δ|." if queued else "δ is too small for the pair to be queued.",
            f"Then at most {counted(keys.planning_steps, 'pair')}, the most urgent first, take",
            f"their targets as their values. That leaves Q(s, a) at {figure(entry.now)}.",
            self.sharing,
        )
        return [Update("Prioritized sweeping", (target, entry.error(target)), remark)]


class MonteCarloNarrator(TableNarrator, of="MonteCarlo"):
    def explain_learn(self, step: Step, name: str = "Q(s₀, a₀)") -> Explanation:
        """Of all the updates at an episode's end, explain that of its first step."""
        rule = self.controller
        earlier, batch, gamma = int(rule.episodes.lengths[0]), rule.batch(step), rule.gamma
        steps = counted(earlier + 1, "step")
        if not batch.ended[0]:
            waiting = f"Monte Carlo waits for the episode's end. It has kept {steps} so far."
            return [Update("No update yet", remark=waiting)]
        latest = batch.state, batch.action, batch.reward, np.ravel(step.discount(gamma))
        states, actions, rewards, discounts = (
            np.concatenate([kept[:earlier, 0], last[:1]])
            for kept, last in zip(rule.episodes.steps, latest, strict=True)
        )
        entry = TableEntry(name, rule.q, states[0], actions[0])
        earned = float(rewards @ np.cumprod([1, *discounts[:-1]]))
        target = Line("target = G = r₁ + γ r₂ + …", "", earned)
        if not batch.terminated[0]:
            future = rule.q.values[batch.next_state[0]].mean(axis=0)[batch.next_allowed[0]].max()
            formula = "(r₁ + γ r₂ + …) + γᵏ × the value of s′"
            target = target_line(formula, earned, discounts.prod(), future)
        yield
        visits = "first visit" if rule.parameters.visit == "first" else "visit"
        rest = f"The episode had {steps}, and each {visits} in it is updated like this."
        remarks = rest, ending_remark(False, not batch.terminated[0], gamma), self.sharing
        return [entry.update("Monte Carlo, for the episode's first step", target, *remarks)]


class PredictionNarrator(MonteCarloNarrator, of="Prediction"):
    meaning = "V(s)"

    def table_views(self) -> list[TableView]:
        if self.controller.survey:
            return super().table_views()
        return [self.first_tiling("Predicted values", ("value",))]

    def explain_act(self, view: View) -> Explanation:
        action = int((yield)[0])
        weights = np.where(view.allowed[0], self.controller.weights + 1e-300, 0.0)
        chance = weights[action] / weights.sum()
        why = f"Its policy is fixed, and gave this a chance of {chance:.0%}."
        said = {"meaning": self.meaning, "action": self.spec.action_names[action], "why": why}
        return [self.place(view).choice(["value"], np.ones(1, bool), **said)]

    def explain_learn(self, step: Step, name: str = "V(s₀)") -> Explanation:
        rule = self.controller
        if rule.parameters.method == "monte-carlo":
            return super().explain_learn(step, name)
        entry = TableEntry("V(s)", rule.q, rule.states(step.before)[0], 0)
        if rule.parameters.lambda_:
            return self.td_update(step, "TD(λ)", "V(s′)", self.along_traces(step.before, 0), entry)
        return self.td_update(step, "TD(0)", "V(s′)", "", entry)


class BanditNarrator(TableNarrator, of="Bandit"):
    meaning = "Estimates Q(·)"

    def table_views(self) -> list[TableView]:
        """A bandit's one row of estimates is drawn as a strip of its arms."""
        if not (arms := self.controller.layouts().get("arms")):
            return super().table_views()
        q, visits = (self.controller.agent.tables[name][0].T for name in ("q", "visits"))
        return [TableView("Estimated rewards", arms.states, q, visits, arms.actions)]

    def learning_view(self) -> TableView | None:
        """With new arms, the saved table is some other copy's."""
        if self.controller.new_arms:
            return self.first_tiling("Estimates now", self.spec.action_names)
        return None

    def explain_act(self, view: View) -> Explanation:
        rule = self.controller
        if not (rule.learning or rule.new_arms):
            return (yield from super().explain_act(view))
        keys, place = rule.parameters, self.place(view)
        choice = place.choice(self.spec.action_names, view.allowed[0], meaning=self.meaning)
        arm, exploration = int((yield)[0]), (rule.now(keys.epsilon), rule.now(keys.temperature))
        if not keys.ucb:
            return [chosen(choice, arm, *exploration)]
        bonuses = rule.bonuses(place.rows[None])[0]
        merits = replace(choice, values=tuple((choice.values + bonuses).tolist()))
        said, exploring = chosen(merits, arm, *exploration), chosen(choice, arm).exploring
        bonus = figure(bonuses[arm]) if rule.q.visits[place.rows, arm].any() else "without limit"
        why = f"Each estimate gets a bonus c √(ln t / n), and this one's is {bonus}. {said.why}"
        return [replace(said, values=choice.values, exploring=exploring, why=why)]

    def explain_observe(self, step: Step) -> Explanation:
        if not (self.controller.learning or self.controller.new_arms):
            return []
        entry = self.entry(step, "Q(a)")
        yield
        target = Line("target = r", "", float(entry.old + self.errors[0]))
        if not self.controller.new_arms:
            return [entry.update("The estimate", target, self.sharing)]
        update = entry.update("The estimate", target)
        afresh = "The episode is over. The next has new arms, so every estimate starts afresh."
        return [replace(update, remark=afresh) if step.ended[0] else update]


class NavigatorNarrator(TableNarrator, of="Navigator"):
    def explain_act(self, view: View) -> Explanation:
        action, place = (yield)[0], self.place(self.controller.seen)
        title = "Action, with the waypoint seen as the goal"
        if action.ndim:
            why, words = "It steers straight at the waypoint.", self.in_words(action, view)
            return [Choice(title=title, state=place.words, action=words, why=why)]
        choice = place.choice(self.spec.action_names, view.allowed[0], title=title)
        choice = self.chosen(choice, int(action))
        if choice.exploring and not (self.controller.learning or self.controller.epsilon):
            why = "The best action was little tried here, so it does as steering straight would."
            return [replace(choice, exploring=None, why=why)]
        return [choice]

    def explain_learn(self, step: Step) -> Explanation:
        yield
        if self.controller.parameters.follower == "straight":
            return [Update("No update", remark="A follower that steers straight learns nothing.")]
        return []

    def explain_learn_to_follow(self, step: Step) -> Explanation:
        own = "r is the follower's own reward, for nearing the waypoint safely."
        if step.ended[0] and not step.terminated[0]:
            own += " Only a crash ends its task, so the next state still counts."
        return self.td_update(step._replace(ended=step.terminated), "Q-learning", MAX_Q, own)


# Rules with no plain table.


class FuzzyNarrator(Narrator, of="FuzzyQ"):
    meaning, has_states = "Σ φ q, if all rules agreed", True

    def table_views(self) -> list[TableView]:
        fuzzy, title = self.controller, "Rules and their conclusions"
        return [TableView(title, fuzzy.rules, fuzzy.values[0], fuzzy.visits[0], fuzzy.names)]

    def explain_act(self, view: View) -> Explanation:
        fuzzy, command, notes = self.controller, (yield)[0], self.notes()
        firing = np.flatnonzero(fuzzy.strengths[0])
        concluded = fuzzy.conclusions[0, firing]
        exploring = bool((concluded != fuzzy.values[0, firing].argmax(axis=1)).any())
        why = f"It blends the conclusions of {counted(len(firing), 'rule')}."
        if exploring:
            why = f"It sets the rules aside, and tries '{fuzzy.names[concluded[0]]}' at random."
        choice = Choice(
            rules=tuple(
                (strength, rule_in_words(fuzzy.rules, int(rule), fuzzy.names[int(conclusion)]))
                for rule, conclusion, strength in notes["firing"].tolist()
            ),
            row=notes["state"],
            meaning=self.meaning,
            names=fuzzy.names,
            values=tuple(notes["values"].tolist()),
            taken=int(concluded[0]) if np.ptp(concluded) == 0 else -1,
            action=self.in_words(command, view),
            exploring=exploring,
            why=why,
        )
        return [choice]

    def explain_learn(self, step: Step) -> Explanation:
        fuzzy, gamma = self.controller, self.controller.gamma
        strengths, conclusions = fuzzy.strengths[0], fuzzy.conclusions[0]
        taken = float(strengths @ fuzzy.values[0, np.arange(len(strengths)), conclusions])
        rule = strengths.argmax()
        entry = 0, rule, conclusions[rule]
        old, z = float(fuzzy.values[entry]), fuzzy.traces[entry] + strengths[rule]
        visits = fuzzy.visits[entry] + strengths[rule]
        twin = rule if fuzzy.rules.mirror is None else fuzzy.rules.mirror[rule]
        if twin != rule and conclusions[twin] == fuzzy.images[conclusions[rule]]:
            visits += strengths[twin]
        yield
        error, discount = self.errors[0], 0.0 if step.terminated[0] else gamma
        alpha, setting = float(fuzzy.step_size(np.maximum(0, visits - 1))), fuzzy.parameters.alpha
        target = implied_target("r + γ Σ φ′ max q", step.reward[0], discount, float(taken + error))
        new = float(old + alpha * error * z)
        lines = (
            target,
            Line("δ = target − Σ φ q", filled("{} − {}", target.value, taken), float(error)),
            Line("q ← q + α δ z", filled("{} + {} × {} × {}", old, alpha, error, z), new),
        )
        remark = sentences(
            alpha_remark(setting.start if isinstance(setting, Decay) else setting, alpha),
            ending_remark(step.terminated[0], step.ended[0], gamma),
            f"This q is the strongest rule's, for '{fuzzy.names[conclusions[rule]]}'.",
            "Every conclusion with a trace z moves likewise.",
            self.sharing,
            moved_remark("q", new, fuzzy.values[entry]),
        )
        return [Update("Fuzzy Q-learning", lines, remark)]


class TdGammonNarrator(Narrator, of="TdGammon"):
    meaning = "The points expected after each move"

    def explain_act(self, view: View) -> Explanation:
        action, moves = (yield)[0], view.afterstates
        actions, names = moves.actions[: moves.counts[0]].tolist(), self.action_names(view)
        choice = Choice(
            state=self.readings(view),
            meaning=self.meaning,
            names=tuple(names[each] for each in actions),
            values=tuple(self.controller.values.tolist()),
        )
        return [chosen(choice, actions.index(action), self.controller.epsilon)]

    def explain_learn(self, step: Step) -> Explanation:
        positions = counted(int(self.controller.lengths[0]) + 1, "position")
        yield
        if not step.ended[0]:
            return [Update("No update", remark="The position is kept until its game ends.")]
        error = Line("mean |G − Y| of winning", "", float(self.errors[0]))
        remark = f"For each of the game's {positions}, from the last: w ← w + α (G − Y) ∇Y."
        return [Update("TD(λ)", (error,), remark)]


class PpoNarrator(Narrator, of="Ppo"):
    meaning = "The chances π(·|s)"

    def explain_act(self, view: View) -> Explanation:
        action = int((yield)[0])
        place = Place(self.notes()["values"][None], np.array([0]), self.readings(view))
        choice = place.choice(self.action_names(view), view.allowed[0], meaning=self.meaning)
        choice = chosen(choice, action)
        if self.controller.learning:
            return [replace(choice, exploring=None, why="It was drawn by these chances.")]
        return [choice]

    def explain_learn(self, step: Step) -> Explanation:
        yield
        steps = counted(self.controller.parameters.rollout, "step")
        if self.controller.rollout:
            return [Update("No update", remark=f"The step is kept. It learns after every {steps}.")]
        line = Line("mean |A|", "", float(self.errors[0]))
        remark = f"Of each copy's last {steps}, those with a higher advantage A became likelier."
        return [Update("The network", (line,), remark)]


class DqnNarrator(Narrator, of="Dqn"):
    def sees(self) -> list[str]:
        return [name for name in super().sees() if name in self.controller.inputs.seen]

    def readings(self, view: View) -> Words:
        if earlier := self.controller.parameters.frames - 1:
            return *super().readings(view), ("and those of", counted(earlier, "earlier step"))
        return super().readings(view)

    def explain_act(self, view: View) -> Explanation:
        dqn, action = self.controller, int((yield)[0])
        place = Place(dqn.values[:1] / dqn.reward_scale[0], np.array([0]), self.readings(view))
        choice = place.choice(self.action_names(view), dqn.allowed(view)[0])
        choice = chosen(choice, action, dqn.epsilon)
        if dqn.learning and not dqn.updates[0]:
            why = f"Its first {dqn.random_steps:,} steps are random."
            return [replace(choice, exploring=True, why=why)]
        return [choice]

    def explain_learn(self, step: Step) -> Explanation:
        def value() -> float:
            values = dqn.action_values(0, dqn.frames[:1])
            return float(values[0, step.action[0]] / dqn.reward_scale[0])

        dqn = self.controller
        keys, earlier, old = dqn.parameters, int(dqn.updates[0]), value()
        yield
        kept = f"The step is kept for replay, in targets of {counted(keys.n_step, 'reward')}."
        if not (updates := int(dqn.updates[0]) - earlier):
            due = f"every {keys.update_every}" if earlier else f"only after {dqn.random_steps:,}"
            return [Update("No update", remark=f"{kept} The network learns {due} steps.")]
        lines = (
            Line("mean |δ| in the last batch", "", float(self.errors[0])),
            Line("Q(s, a)", "", value(), old),
        )
        remark = (
            f"{kept} The network made {counted(updates, 'update')}, each on {keys.batch_size} "
            f"replayed steps of any copy, at a learning rate of {dqn.now(keys.learning_rate):.3g}."
        )
        if self.sharing:
            remark += " It may also have learned between the choice and this update."
        return [Update("The network", lines, remark)]


class BeliefNarrator(Narrator, of="Belief"):
    meaning = "Best plan that starts with each"

    @cached_property
    def scenery(self) -> Data:
        return self.controller.world.scenery()

    @cached_property
    def hidden_states(self) -> list[str]:
        if self.controller.cells is None:
            return self.scenery["hidden_states"]
        places = (divmod(int(cell), self.spec.details["columns"]) for cell in self.controller.cells)
        return [f"row {row}, column {column}" for row, column in places]

    def explain_act(self, view: View) -> Explanation:
        action, names = int((yield)[0]), self.spec.action_names
        policy, belief = self.controller.policy, self.controller.beliefs[0]
        values = np.full(len(names), np.nan)
        np.fmax.at(values, policy.actions, policy.vectors @ belief)
        planned = np.flatnonzero(~np.isnan(values)).tolist()
        likeliest, chance = self.hidden_states[belief.argmax()], f"{belief.max():.1%}"
        choice = Choice(
            state=(*self.readings(view), ("likeliest", likeliest), ("its chance", chance)),
            meaning=self.meaning,
            names=tuple(names[first] for first in planned),
            values=tuple(values[planned].tolist()),
            taken=planned.index(action),
            action=names[action],
            why="It starts the plan that is worth most at this belief. It never explores.",
        )
        return [choice]

    def explain_observe(self, step: Step) -> Explanation:
        before = self.controller.beliefs[0].copy()
        yield
        title, remark = "The belief, by Bayes' rule", "No value is learned: the model is given."
        if step.ended[0]:
            return [Update("No update", remark=f"The next episode begins a new belief. {remark}")]
        after = self.controller.beliefs[0]
        state = after.argmax()
        line = Line(f"b({self.hidden_states[state]})", "", after[state], before[state])
        sensed = ", ".join(map(": ".join, self.readings(step.after)))
        rule = f"It sensed o = ({sensed}), and b′(s′) ∝ O(o|s′, a) Σ T(s′|s, a) b(s)."
        if (action := self.spec.action_names[step.action[0]]) in self.scenery.get("redrawing", ()):
            rule += f" After {action} the hidden state is drawn anew, so the old belief is no help."
        return [Update(title, (line,), sentences(rule, remark))]


class PsrNarrator(Narrator, of="Psr"):
    def explain_act(self, view: View) -> Explanation:
        action, fit = self.spec.action_names[(yield)[0]], self.controller.fit
        why = "It starts the best plan for its predictive state." if fit else "It is random."
        return [Choice(state=self.readings(view), action=action, exploring=not fit, why=why)]

    def explain_learn(self, step: Step) -> Explanation:
        yield
        if self.controller.gathering:
            remark = "The step joins a record, to which a model is fitted when gathering ends."
            return [Update("No update yet", remark=remark)]
        remark = "Gathering is over. Only the predictive state moves: q′ ∝ q B(a, o, r)."
        return [Update("No update", remark=remark)]


# Baselines, which learn nothing.

DISPATCHED_BY = "rising", "load", "floor", "calls"  # the fields that every rule for lifts reads


class BaselineNarrator(Narrator, of="Lqr EnergyLqr"):
    """Explains a fixed rule by the first sentence of its docstring."""

    def explain_act(self, view: View) -> Explanation:
        (choice,) = yield from super().explain_act(view)
        summary = (inspect.getdoc(self.controller) or "").partition(".")[0]
        return [replace(choice, why=f"Its rule is fixed: it {summary[:1].lower()}{summary[1:]}.")]


class RandomNarrator(BaselineNarrator, of="RandomActions"):
    def sees(self) -> list[str]:
        return []


class StraightNarrator(BaselineNarrator, of="Straight"):
    def sees(self) -> list[str]:
        return ["goal_bearing"]


class AvoidanceNarrator(BaselineNarrator, of="Gap PotentialField VelocityObstacles"):
    def sees(self) -> list[str]:
        tracks = getattr(self.controller.parameters, "tracking", False)
        unseen = PLACES if tracks else (*PLACES, "movers")
        return [name for name in super().sees() if name not in unseen]


class SectorsNarrator(BaselineNarrator, of="Sectors"):
    def sees(self) -> list[str]:
        return [*DISPATCHED_BY, "car"]


class HighestFirstNarrator(BaselineNarrator, of="HighestFirst"):
    def sees(self) -> list[str]:
        return [*DISPATCHED_BY, "empty_above"]


class LongestWaitNarrator(BaselineNarrator, of="LongestWait"):
    def sees(self) -> list[str]:
        return [*DISPATCHED_BY, "empty_above", "wait", "waits"]


# Options, and their skills.


class SkillNarrator:
    """Explains one skill, on behalf of the narrator of its options."""

    def __init__(self, skill: Any, owner: Narrator) -> None:
        self.skill, self.owner, self.spec = skill, owner, owner.spec

    def table_views(self) -> list[TableView]:
        return [self.rows_from(0)] if self.skill.layouts() else []

    def rows_from(self, first: int) -> TableView:
        skill, names = self.skill, self.spec.action_names
        table = view_of(self.title(skill.q, first), skill.abstraction, skill.q, names, first)
        return table._replace(values=np.where(skill.usable, table.values, -np.inf))

    def learning_view(self, option: int) -> TableView | None:
        """Return the table that an option acts by."""
        return next(iter(self.table_views()), None)

    def title(self, q: Table, row: int) -> str:
        return f"The skill '{self.skill.name}'"

    def notes(self, view: View, option: Ints) -> Data:
        """Return where in that table the first copy has just acted."""
        if not self.skill.acted:
            return {}
        row, column = (each.item(0) for each in self.skill.acted)
        values = self.skill.q.values[row].copy()
        return {"state": row % self.skill.abstraction.states, "values": values, "choice": column}

    def choices(self, view: View, option: Ints, action: int) -> list[Choice]:
        """Explain the action that the first copy has just chosen."""
        skill, names = self.skill, self.spec.action_names
        if not skill.acted:
            return []
        order, (rows, columns) = skill.action_order(option), skill.acted
        row, title = rows.item(0) % skill.abstraction.states, f"Action of the skill '{skill.name}'"
        place = place_in(skill.q.values, rows[0], skill.abstraction, row)
        choice = place.choice(names, skill.allowed(view, order)[0], title=title)
        choice = chosen(choice, columns.item(0), skill.epsilon)
        if (np.diff(order[0]) < 0).any():
            why = f"{choice.why} This option sees in a mirror, so the robot does: {names[action]}."
            return [replace(choice, why=why)]
        return [choice]

    def explain_update(
        self, q: Table, steps: SkillSteps, copies: Flags, errors: Floats
    ) -> Explanation:
        if not copies[0]:
            return []
        entry, over = TableEntry("Q(s, a)", q, steps.state[0], steps.action[0]), steps.terminated[0]
        yield
        discount = 0.0 if over else self.skill.settings.gamma
        target = implied_target(f"r + γ {MAX_Q}", steps.reward[0], discount, entry.old + errors[0])
        remarks = "r is the skill's own reward.", "Its sub-task ended here." if over else ""
        title = self.title(q, steps.state[0, 0])
        return [entry.update(title, target, *remarks, self.owner.sharing)]


class DoorwaysNarrator(SkillNarrator):
    def learning_view(self, option: int) -> TableView:
        return self.rows_from(option * self.skill.cells)

    def title(self, q: Table, row: int) -> str:
        return f"The option '{self.skill.names[row // self.skill.cells]}'"

    def explain_update(self, *arguments: Any) -> Explanation:
        """A step teaches every option that could have begun there, beside the one that took it."""
        updates: Any = yield from super().explain_update(*arguments)
        running = f"'{self.owner.controller.notes().get('option')}'"
        return [replace(update, minor=not update.title.endswith(running)) for update in updates]


class BalanceNarrator(SkillNarrator):
    def table_views(self) -> list[TableView]:
        """Show the values that all the tilings together give to the middle of each cell."""
        views = []
        for tracker in (self.skill.drive, self.skill.steer):
            abstraction, q = tracker.abstraction, tracker.q
            tiles = abstraction.tiles(cell_middles(abstraction))
            values, visits = q.values[tiles].mean(axis=1), q.visits[tiles].mean(axis=1)
            views.append(TableView(self.title(q, 0), abstraction, values, visits, tracker.names))
        return views

    def title(self, q: Table, row: int) -> str:
        return f"The {'drive' if q is self.skill.drive.q else 'steer'} of '{self.skill.name}'"

    def notes(self, view: View, option: Ints) -> Data:
        return {"state": int(self.skill.states(view, option)[0])}

    def choices(self, view: View, option: Ints, action: int) -> list[Choice]:
        def choice(tracker: Any, title: str, level: int) -> Choice:
            abstraction, anything = tracker.abstraction, np.ones(len(tracker.names), bool)
            row = int(abstraction(seen)[0])
            place = place_in(tracker.q.values, abstraction.tiles(seen)[0], abstraction, row)
            return chosen(place.choice(tracker.names, anything, title=title), level, skill.epsilon)

        skill, seen = self.skill, self.skill.seen(view, option)[:1]
        drive, steer = divmod(action, len(skill.steer.levels))
        steering = replace(choice(skill.steer, "Steer", steer), row=-1)
        return [choice(skill.drive, "Drive", drive), steering]


class OptionsNarrator(Narrator, of="Options"):
    has_states = True

    def __init__(self, controller: Any, known: type) -> None:
        super().__init__(controller, known)
        self.options, self._intra_option = controller.options, False
        kinds = {"doorways": DoorwaysNarrator, "balance": BalanceNarrator}
        self.skills = {
            skill.name: kinds.get(skill.Settings.__struct_config__.tag, SkillNarrator)(skill, self)
            for skill in self.options.skills
        }
        # The skill on show, if it is not the policy over options that is learning.
        self.learning_skill = None
        if self.options.lone:
            (self.learning_skill,) = self.skills.values()
        elif controller.learning:
            self.learning_skill = self.skills.get(controller.agent.phase)

    def explainers(self) -> Iterator[Explainer]:
        yield from super().explainers()
        for narrator in self.skills.values():
            yield narrator.skill, "update", narrator.explain_update

    @property
    def errors(self) -> Floats:
        return (self.learning_skill.skill if self.learning_skill else self.controller).errors

    def running_skill(self) -> tuple[SkillNarrator | None, Ints]:
        """Return the first copy's skill, if it is using one, and that skill's option numbers."""
        for skill, option, copies in self.options.in_use(self.controller.running):
            if copies[0]:
                return self.skills[skill.name], option
        return None, self.controller.running

    def notes(self) -> Data:
        """An option belongs with the state in which it was chosen."""
        rule, notes = self.controller, self.controller.notes()
        if rule.view is None:
            return notes
        if not self.learning_skill:
            return notes | {"state": rule.began_in.item(0), "choice": rule.running.item(0)}
        skill, option = self.running_skill()
        return notes | skill.notes(rule.view, option) if skill is self.learning_skill else notes

    def table_views(self) -> list[TableView]:
        skills = [view for skill in self.skills.values() for view in skill.table_views()]
        return skills if self.options.lone else [self._policy(), *skills]

    def learning_view(self) -> TableView | None:
        if not self.learning_skill:
            return self._policy()
        skill, option = self.running_skill()
        number = int(option[0]) if skill is self.learning_skill else 0
        return self.learning_skill.learning_view(number)

    def _policy(self) -> TableView:
        rule = self.controller
        table = view_of("The policy over options", rule.abstraction, rule.q, self.options.names)
        tried = rule.q.visits[: rule.abstraction.states] > 0
        return table._replace(values=np.where(tried, table.values, -np.inf))

    def explain_act(self, view: View) -> Explanation:
        action, (skill, option) = (yield)[0], self.running_skill()
        own = skill.choices(view, option, int(action)) if skill and not action.ndim else []
        if skill is not self.learning_skill:  # its table is not the one on show
            own = [replace(choice, row=-1) for choice in own]
        if self.options.lone:
            return own
        if not self.learning_skill:
            return [self._option_choice(), *own]
        why = "The skill is practising, so the policy over options has no say."
        if skill is not self.learning_skill:
            phase = self.controller.agent.phase
            why = f"'{phase}' could not start, so it was drawn from the others."
        name = self.options.names[self.controller.running[0]]
        return [*own, Choice(title="Option", action=name, why=why)]

    def _option_choice(self) -> Choice:
        rule, names = self.controller, self.options.names
        row, option, ago = rule.began_in.item(0), rule.running.item(0), counted(rule.age[0], "step")
        place = place_in(rule.q.values, [row], rule.abstraction, row)
        if rule.choosing[0]:
            said = {"title": "Option", "meaning": "Q(s, ·) of the options"}
            self.earlier_choice = chosen(place.choice(names, rule.available[0], **said), option)
            return self.earlier_choice
        if self.earlier_choice:
            return replace(self.earlier_choice, title=f"Option, as chosen {ago} ago")
        why = f"It was chosen {ago} ago, when nobody was following."
        return Choice(title="Option", state=place.words, row=row, action=names[option], why=why)

    def explain_learn(self, step: Step) -> Explanation:
        rule = self.controller
        yield
        if rule.pretraining and self.running_skill()[0] is not self.learning_skill:
            remark = "While a skill practises, the policy over options does not learn."
            return [Update("No update of the policy over options", remark=remark)]
        if self.learning_skill or rule.choosing[0]:
            return []
        earned = f"Its {counted(rule.age[0], 'step')} so far earned {figure(rule.earned[0])}."
        remark = f"It waits for the option to end. {earned}"
        return [Update("The policy over options", remark=remark)]

    def explain_learn_intra_option(self, step: Step) -> Explanation:
        self._intra_option = True
        yield
        self._intra_option = False
        return []

    def explain_back_up(self, backup: Any, copies: Flags) -> Explanation:
        if self.learning_skill or not copies[0]:
            return []
        rule, option, discount = self.controller, backup.option[0], backup.discount[0]
        entry, name = (
            TableEntry("Q(s, o)", rule.q, backup.state[0], option),
            self.options.names[option],
        )
        yield
        future = MAX_Q if backup.stopped[0] or not backup.next_available[0, option] else "Q(s′, o)"
        if self._intra_option:
            title, formula, steps = f"Intra-option learning of '{name}'", f"r + γ {future}", ""
        else:
            title, formula = "The policy over options", f"R + γᵏ {future}"
            steps = f"R is r₁ + γ r₂ + … over the k = {counted(rule.age[0], 'step')} of '{name}'."
        target = implied_target(formula, backup.reward[0], discount, entry.old + rule.errors[0])
        last = ending_remark(rule.new_episode[0] and not discount, rule.new_episode[0], rule.gamma)
        update = entry.update(title, target, steps, last, self.sharing)
        return [replace(update, minor=bool(option != rule.running[0]))]


class ModelBasedNarrator(Narrator, of="ModelBased"):
    """Its table changes only between trials, so a step has no arithmetic."""

    def trial_log(self) -> TrialLog:
        rule = self.controller
        return TrialLog.of(rule.agent.tables, self.spec.dt, rule.standing if rule.learning else 0.0)

    def explain_act(self, view: View) -> Explanation:
        rule, action = self.controller, np.asarray((yield))[0]
        exploring = rule.learning and rule.noise > 0
        if not rule.policy:
            why = "It has no table yet, so it moves at random."
        else:
            why = "It read this from its table, at the state that it expects the command to meet."
        if rule.policy and exploring:
            why += " A little noise is added, to teach the model more."
        state, words = self.readings(view), self.in_words(action, view)
        return [Choice(state=state, action=words, exploring=bool(exploring), why=why)]

    def explain_learn(self, step: Step) -> Explanation:
        yield
        remark = (
            "It only remembers this step, and does not use the reward. It fits its model and "
            "plans its table between trials."
        )
        return [Update("No update yet", remark=remark)]
