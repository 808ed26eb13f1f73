"""Hierarchical options (Sutton, Precup & Singh, 1999).

First each skill is practised, and learns its own table from its own sub-reward. Then a chooser
learns which option to start, by SMDP Q-learning. After k steps of option o:

Q(s, o) ← Q(s, o) + α [r₁ + γ r₂ + … + γᵏ⁻¹ rₖ + γᵏ max Q(s', ·) − Q(s, o)]
"""

from typing import Any, ClassVar

import numpy as np

from robosim.abstraction import Abstraction, Declaration
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.checking import Name, Real, Share
from robosim.errors import BadInput, about
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Exhibit, Phase, Step, View
from robosim.learning.skills.backup import Stretch, back_up
from robosim.learning.skills.journey import Journey
from robosim.learning.skills.repertoire import Declared, Recipes, Repertoire, recipes_of
from robosim.learning.skills.skill import Skill, require_plain
from robosim.learning.table import Table
from robosim.learning.tabular import make_table, step_sizes
from robosim.learning.tabular.exploration import choose

CHOOSER = "chooser"


class Options(Controller):
    """Learns skills, and then when to use each."""

    independent_learners = True
    own_skills: ClassVar[Recipes] = {}  # a subclass's, beside those that the scene declares

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        skills: dict[Name, Declared | bool] = {}
        chooser: Declaration | None = None  # its abstraction; the scene's main one if absent
        primitives: bool = True  # single actions are options too
        option_share: Share = 1.0  # beside primitives, how often an option may be explored
        intra_option: bool = False  # every step teaches each Markov option that agrees with it
        interruption: bool = False  # stop an option as soon as another looks better
        planning: bool = False  # skills that have a model of their options pass values back by it
        closer: Real = 0.0  # paid to the chooser for each metre gained on its closest approach
        initial_value: Real = 0.0

    @classmethod
    def phases(cls, parameters: Any) -> list[Phase]:
        recipes = recipes_of(parameters.skills) | cls.own_skills
        practice = [Phase(name, it.practice, it.scene) for name, (_, it) in recipes.items()]
        return [*practice, Phase(CHOOSER)]

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        recipes = recipes_of(parameters.skills) | cls.own_skills
        has_model = any(kind.plan is not Skill.plan for kind, _ in recipes.values())
        needs = {
            "planning": has_model or not parameters.planning,
            "option_share": parameters.primitives,
        }
        return {key for key, met in needs.items() if not met}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings, copies = self.parameters, self.spec.copies
        recipes = recipes_of(settings.skills) | self.own_skills
        self.options = Repertoire(self, recipes, settings.primitives)
        self.journey = Journey(self.spec, len(self.options.names))
        known = [field for skill in self.options.skills for field in skill.context_fields()]
        with about(CHOOSER):
            fields = [
                *self.spec.observation,
                *(self.journey.fields + known) * bool(settings.chooser),
            ]
            self.abstraction = Abstraction(settings.chooser or self.spec.abstraction, fields)
            require_plain(self.abstraction)
            mirror = self._mirror()
        if settings.closer:
            self.require("goal_distance")
        shape = (self.abstraction.states, len(self.options.names))
        values = self.table(CHOOSER, *shape, fill=settings.initial_value)
        self._q = make_table(
            values, self.table(f"{CHOOSER} visits", *shape), settings.alpha, *mirror
        )

        # Each copy's option: where it began, and what it has earned since.
        self.running, self.age = np.zeros((2, copies), np.int64)
        self.began_in = np.zeros((copies, 1), np.int64)
        self.earned, self.discount = np.zeros((2, copies))
        self.choosing, self.new_episode, self.greedy = np.ones((3, copies), bool)
        self._notes: tuple[View, Ints] | None = None

    def _mirror(self) -> tuple[Ints | None, list[int]]:
        """Return the images of the chooser's states and options, if its values are symmetric."""
        if not self.abstraction.declaration.mirror:
            return None, []
        images = self.options.images(self.spec.action_mirror)
        remembers = any(it.feature == "last_option" for it in self.abstraction.declaration.axes)
        if images and not (remembers and images != sorted(images)):
            return self.abstraction.mirror, images
        if self.parameters.chooser:
            lacking = "last_option" if images else "some option"
            raise BadInput(f"mirror is true, but {lacking} has no mirror image; set it to false")
        return None, []  # the scene is symmetric, but these options are not

    @property
    def q(self) -> Table:
        return Table(*self._q[:4], *step_sizes(self.parameters.alpha))

    @property
    def practising(self) -> bool:
        return self.learning and self.agent.phase in self.options.skill_names

    def states(self, view: View) -> Ints:
        seen = view.observation
        if self.parameters.chooser:
            known = [column for skill in self.options.skills for column in skill.context(view)]
            seen = np.column_stack([seen, *self.journey.columns(), *known])
        return (self.learner * self.abstraction.states + self.abstraction(seen))[:, None]

    def act(self, view: View) -> Ints:
        self.journey.restart(view, self.new_episode)
        self.state, self.available = self.states(view), self.options.can_start(view)
        if self.choosing.any():
            self.start(self.choose_options(), self.choosing)
        self._notes = view, self.running.copy()
        return self.options.act(view, self.running, self.agent.phase)

    def choose_options(self) -> Ints:
        draws = self.rng.random(self.spec.copies)
        if not self.practising:
            return choose(self.q, self.state, self.on_offer(), self.epsilon, 0.0, draws)
        # Practice picks at random among the skill's own options, wherever one can start.
        own = self.available & (self.options.skill_names == self.agent.phase)
        candidates = np.where(own.any(axis=1, keepdims=True), own, self.available)
        return choose(self.q, self.state, candidates, 1.0, 0.0, draws)

    def on_offer(self) -> Flags:
        """Offer an option that looks no better than a single action only now and then.

        Options run long, so an even choice would spend nearly every step between their sub-goals.
        """
        first, share = self.options.first_primitive, self.parameters.option_share
        if share == 1 or not self.learning or first in (0, len(self.options.names)):
            return self.available
        values, offer = self._q.values[self.state[:, 0]], self.available.copy()
        single = np.where(offer[:, first:], values[:, first:], -np.inf)
        better = values[:, :first] > single.max(axis=1, keepdims=True)
        offer[:, :first] &= better | (self.rng.random((len(offer), 1)) < share)
        return offer

    def start(self, chosen: Ints, copies: Flags) -> None:
        self.running[copies], self.began_in[copies] = chosen[copies], self.state[copies]
        self.age[copies], self.earned[copies], self.discount[copies] = 0, 0.0, 1.0
        self.journey.last_option[copies] = chosen[copies]
        self.greedy[copies] = ~self.outclassed(self.state, self.available)[copies]
        for skill, _, own in self.options.at_work(self.running):
            skill.begin(copies & own, self.journey.closest)

    def outclassed(self, state: Ints, available: Flags) -> Flags:
        """Return where another option looks better than the running one."""
        values = self._q.values[state[:, 0]]
        best = np.where(available, values, -np.inf).max(axis=1)
        return values[np.arange(len(values)), self.running] < best

    def observe(self, step: Step) -> None:
        """Options must be followed in a test too, so learning happens here, beside that."""
        settings = self.parameters
        reward = step.reward + settings.closer * self.journey.advance(step.after)
        self.age += 1
        self.earned += self.discount * reward
        self.discount *= self.gamma * ~step.terminated

        after, available = self.states(step.after), self.options.can_start(step.after)
        stopped = self.options.stops(step, self.running)
        stopped |= self.age >= self.options.longest[self.running]
        if settings.interruption and not self.practising:
            # An option that was picked to explore would be dropped at once, so it is spared.
            stopped |= self.greedy & self.outclassed(after, available)
        self.choosing, self.new_episode = stopped | step.ended, step.ended
        if not self.learning:
            return

        finished = self.choosing & (not self.practising)
        if settings.intra_option:
            self.learn_within_options(step, reward, after, available)
            finished = finished & ((self.age > 1) | ~self.options.markov[self.running])
        whole = Stretch(
            self.began_in, self.running, self.earned, self.discount, after, available, stopped
        )
        back_up(self.q, whole, finished, self.errors)
        if settings.planning and not self.practising:
            self.options.plan(self.agent.tables[CHOOSER])
        # Last, since whether an option agreed with a step must not depend on how the step went.
        self.options.learn(step, self.running)

    def learn_within_options(
        self, step: Step, reward: Floats, after: Ints, available: Flags
    ) -> None:
        """One step is a fair sample of every Markov option that would have taken it."""
        discount = np.where(step.terminated, 0.0, self.gamma)
        for number in np.flatnonzero(self.options.markov & self.available.any(axis=0)):
            option = np.full(self.spec.copies, number)
            stopped = self.options.stops(step, option)
            stretch = Stretch(self.state, option, reward, discount, after, available, stopped)
            agreeing = self.available[:, number] & self.options.agrees(step, option)
            back_up(self.q, stretch, agreeing, self.errors)

    def notes(self) -> Data:
        if not self._notes:
            return {}
        return {**self.options.notes(*self._notes), "state": int(self.state[0, 0])}

    def exhibits(self) -> list[Exhibit]:
        q, visits = (part[: self.abstraction.states] for part in self._q[:2])
        tried = np.where(visits > 0, q, -np.inf)
        chooser = Exhibit("The chooser", self.abstraction, tried, visits, tuple(self.options.names))
        return [
            chooser,
            *(exhibit for skill in self.options.skills for exhibit in skill.exhibits()),
        ]
