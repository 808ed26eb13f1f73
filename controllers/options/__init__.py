"""Options, and SMDP Q-learning over them (Sutton, Precup & Singh, 1999; Sutton & Barto, 17.2).

An option is a policy, with a set of states where it may start and a rule for when it stops. A skill
provides one or more. First each skill practises, and learns its own table by Q-learning on a reward
of its own. Then the policy over options learns which option to start. After k steps of option o:

    Q(s, o) ← Q(s, o) + α [r₁ + γ r₂ + … + γᵏ⁻¹ rₖ + γᵏ U(s', o) − Q(s, o)]

where U is max Q(s', ·) if o stops in s', and Q(s', o) if it would go on. Intra-option learning is
the same update with k = 1, for every Markov option that would have taken the step.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from msgspec.structs import force_setattr
from robosim_controllers.straight import steer

from robosim.abstraction import Abstraction, Declaration
from robosim.abstraction.lidar import pose_of, sighting
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Name, Real, Share
from robosim.compiling import compiled
from robosim.errors import BadInput, about
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Layout, Phase, Step, View
from robosim.learning.skills.skill import Skill, require_plain
from robosim.learning.table import (
    Table,
    best_value,
    choose,
    copy_to_mirror,
    count_visit,
    make_table,
    step_size,
    value,
)

from .balancing import Balance
from .doorways import Doorways
from .driving import FollowWall, Seek
from .option_set import (
    Declared,
    SkillSet,
    SkillTypes,
    mirrored_states,
    skill_types,
)
from .policy import PolicyOverOptions

# policy.py runs the options, and option_set.py passes each step to their skills. The other files
# here are the skills that a scene can declare, each with its `reward`. The Q-learning that they
# share is in `robosim.learning.skills.skill`.

POLICY = "policy_over_options"  # as users name it
TABLE = "chooser"  # and as runs store it


class OptionBackup(NamedTuple):
    """What k steps of an option came to. Every field has a row for each copy."""

    state: Ints  # where it began
    option: Ints
    reward: Floats  # r₁ + γ r₂ + … + γᵏ⁻¹ rₖ
    discount: Floats  # γᵏ, or 0 if the task has ended
    next_state: Ints
    next_available: Flags  # the options that may start there
    stopped: Flags  # the option stops there


@compiled
def update(q: Table, backup: OptionBackup, copies: Flags, td_errors: Floats) -> None:
    for copy in np.flatnonzero(copies):
        state, option = backup.state[copy], backup.option[copy]
        next_state, available = backup.next_state[copy], backup.next_available[copy]
        if backup.stopped[copy] or not available[option]:
            future = best_value(q, next_state, available)
        else:
            future = value(q, next_state, option)
        target = backup.reward[copy] + backup.discount[copy] * future
        td_error = td_errors[copy] = target - value(q, state, option)

        count_visit(q, state, option)
        row = state[0]
        alpha = step_size(q, row, option)
        q.values[row, option] += alpha * td_error
        copy_to_mirror(q, row, option)


class Options(PolicyOverOptions, Controller):
    """Learns skills, and then when to use each."""

    options: SkillSet
    abstraction: Abstraction
    independent_learners = True
    own_skills: ClassVar[SkillTypes] = {}  # a subclass's, beside those that the scene declares

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        # Each skill's `kind` and settings, by name; false drops an inherited one.
        skills: dict[Name, Declared | bool] = {}
        # Its states; the scene's own if absent. Axes may also use last_option, stalled (steps since
        # the closest approach to the goal), setback (metres lost since then), and with passages
        # room and goal_room. It takes no tilings, and its mirror needs an image of every option.
        policy_over_options: Declaration | None = None
        chooser: Declaration | None = None  # the same, as stored runs and scenes may spell it
        primitives: bool = True  # single actions are options too
        initial_value: Real = 0.0  # what the policy over options starts at
        # Beside primitives, how often an option that looks no better than they do is on offer while
        # learning.
        option_share: Share = 1.0
        intra_option: bool = False  # every step teaches each Markov option that agrees with it
        interruption: bool = False  # stop an option as soon as another looks better
        # With doorways, pass each change in a doorway's value at once to the cells that reach it.
        planning: bool = False
        closer: Real = 0.0  # added to the reward for each metre gained on the closest approach

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.chooser is not None:
                force_setattr(self, POLICY, self.chooser)
                force_setattr(self, "chooser", None)

    def __init__(self, context: Context) -> None:
        Controller.__init__(self, context)
        self.require_equal_steps()
        settings, copies = self.parameters, self.spec.copies
        self.options = SkillSet(self, self.skills_of(settings), settings.primitives)
        with about(POLICY):
            declared = settings.policy_over_options
            fields = [*self.spec.observation, *(self.options.context_fields() if declared else ())]
            self.abstraction = Abstraction(declared or self.spec.abstraction, fields)
            require_plain(self.abstraction)
            mirror = self._mirror()
        shape = (self.abstraction.states, len(self.options.names))
        values = self.table(TABLE, *shape, fill=settings.initial_value)
        visits = self.table(f"{TABLE} visits", *shape)
        self.q = make_table(values, visits, settings.alpha, *mirror)
        if settings.closer:
            self.require("goal_distance")

        PolicyOverOptions.__init__(
            self,
            self.options,
            self.abstraction,
            self.q.values,
            self.learner,
            settings.interruption and not self.at_random,
        )
        # Where each copy's option began, and its reward and γᵏ since then.
        self.began_in = np.zeros((copies, 1), np.int64)
        self.earned, self.discount = np.zeros((2, copies))
        self.view: View | None = None  # the latest that it acted on
        self._tuned = settings

    # Acting: `PolicyOverOptions` runs the options, and this adds what learning needs.

    def act(self, view: View) -> Array:
        self.view, actions = view, self.choose(view, self.rng.random)
        if "straight" in self.agent.swapped.values():
            return self._steered_straight(view, actions)
        return actions

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        """A changed copy drops its option unjudged, and starts afresh from what it now sees."""
        self.options.reset(view, changed)
        self.next_state = np.where(changed[:, None], self.states(view), self.state)
        self.next_available = self.options.can_start(view)
        self.choosing, self.new_episode = changed, np.zeros_like(changed)
        return self.act(view)

    def obey(self, view: View) -> Array:
        """The person takes the place of the policy over options, if a skill follows any motion."""
        for skill in self.options.skills:
            if isinstance(skill, Balance):
                return skill.follow(view.observation, 0.0)
        return self.act(view)

    def pick(self, draws: Floats) -> Ints:
        """Choose ε-greedily."""
        if self.learning or self.epsilon:
            return choose(self.q, self.state, self.candidates(), self.epsilon, 0.0, draws)
        return super().pick(draws)

    def start(self, chosen: Ints) -> None:
        super().start(chosen)
        copies = self.choosing
        self.began_in[copies] = self.state[copies]
        self.earned[copies], self.discount[copies] = 0.0, 1.0

    def observe(self, step: Step) -> None:
        if not self.learning:  # `learn` follows the step itself
            self.follow(step)

    # Learning.

    def learn(self, step: Step) -> None:
        self._retune()
        self.follow(step)  # finds s', and the copies whose options stop there
        self.earned += self.discount * self.reward(step)
        self.discount *= np.where(step.terminated, 0.0, self.gamma)

        finished = self.choosing
        if self.parameters.intra_option:
            self.learn_intra_option(step)
            # A Markov option that took just this step has now had its update.
            finished = finished & ((self.age > 1) | ~self.options.markov[self.running])
        if not self.pretraining:
            end = self.next_state, self.next_available, self.stopped
            backup = OptionBackup(self.began_in, self.running, self.earned, self.discount, *end)
            self.back_up(backup, finished)
            if self.parameters.planning:
                self.options.plan(self.agent.tables[TABLE])
        # The skills learn last: whether one agreed with a step must not depend on how it went.
        self.options.learn(step, self.running)

    def learn_intra_option(self, step: Step) -> None:
        """Learn from one step for every Markov option that would have taken it."""
        reward, discount = self.reward(step), np.where(step.terminated, 0.0, self.gamma)
        for number in np.flatnonzero(self.options.markov & self.available.any(axis=0)):
            option = np.full(self.spec.copies, number)
            end = self.next_state, self.next_available, self.options.stops(step, option)
            agreeing = self.available[:, number] & self.options.agrees(step, option)
            self.back_up(OptionBackup(self.state, option, reward, discount, *end), agreeing)

    def back_up(self, backup: OptionBackup, copies: Flags) -> None:
        update(self.q, backup, copies, self.errors)

    def reward(self, step: Step) -> Floats:
        return step.reward + self.parameters.closer * self.options.gain

    def _retune(self) -> None:
        """Take up settings that the live view has changed."""
        if self.parameters is not self._tuned:
            self._tuned, skills = self.parameters, self.skills_of(self.parameters)
            self.q = self.q.with_alpha(self.parameters.alpha)
            for skill in self.options.skills:
                skill.retune(skills[skill.name][1])

    # Exploring, and the baselines that a test may swap in.

    @property
    def pretraining(self) -> bool:
        """Whether a skill is practising."""
        return self.learning and self.agent.phase in self.options.skill_names

    @property
    def at_random(self) -> bool:
        """Whether options are drawn from the candidates with no regard to their values."""
        return self.pretraining or POLICY in self.agent.swapped

    @property
    def epsilon(self) -> float:
        return 1.0 if self.at_random else super().epsilon

    def candidates(self) -> Flags:
        """Return the options that each copy chooses from."""
        if (swapped := self.agent.swapped.get(POLICY, "random")) != "random":
            return self._preferring(swapped)
        if self.pretraining:
            return self._preferring(self.agent.phase)
        first, share = self.options.first_primitive, self.parameters.option_share
        if share == 1 or not self.learning or first in (0, len(self.options.names)):
            return self.available
        # Options run long, so an even choice would spend nearly every step between their sub-goals.
        # One that looks no better than a single action is offered only now and then.
        values, offer = self.q.values[self.state[:, 0]], self.available.copy()
        single = np.where(offer[:, first:], values[:, first:], -np.inf)
        better = values[:, :first] > single.max(axis=1, keepdims=True)
        offer[:, :first] &= better | (self.rng.random((len(offer), 1)) < share)
        return offer

    def _preferring(self, skill: str) -> Flags:
        """Return a skill's options where one of them can start, and elsewhere all that can."""
        own = self.available & (self.options.skill_names == skill)
        return np.where(own.any(axis=1, keepdims=True), own, self.available)

    def _steered_straight(self, view: View, actions: Ints) -> Floats:
        """Return commands, in which each swapped skill steers straight at its sub-goal."""
        if "motions" not in self.spec.details:
            raise BadInput("straight needs actions that are each a speed and a turn rate")
        commands = np.array(self.spec.details["motions"])[actions]
        for skill, option, copies in self.options.in_use(self.running):
            subgoal = skill.subgoal(view, option)
            if self.agent.swapped.get(skill.name) == "straight" and subgoal is not None:
                pose = pose_of(view.observation, skill.fields)
                _, bearing = sighting(pose, subgoal)
                commands[copies] = steer(bearing, self.spec)[copies]
        return commands

    # What a run needs to know of it.

    @classmethod
    def skills_of(cls, parameters: Any) -> SkillTypes:
        return skill_types(parameters.skills) | cls.own_skills

    @classmethod
    def phases(cls, parameters: Any) -> list[Phase]:
        skills = cls.skills_of(parameters).items()
        pretraining = [Phase(name, keys.practice, keys.scene) for name, (_, keys) in skills]
        return [*pretraining, Phase("policy over options", table=TABLE)]

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        kinds = [kind for kind, _ in cls.skills_of(parameters).values()]
        unused = set() if parameters.primitives else {"option_share"}
        if parameters.planning and all(kind.plan is Skill.plan for kind in kinds):
            unused.add("planning")
        return unused

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """A skill that practises has keys of its own. So has a lone one, which leaves no choice."""
        skills, keys = cls.skills_of(parameters), ["alpha", "gamma", "epsilon"]
        if phase not in skills and len(skills) == 1 and not parameters.primitives:
            ((name, (kind, settings)),) = skills.items()
            if kind.is_one_option(settings):
                phase, keys = name, keys[:2]
        return [f"skills.{phase}.{key}" for key in keys] if phase in skills else keys

    @classmethod
    def baselines(cls, parameters: Any) -> dict[str, tuple[str, ...]]:
        """In place of the policy over options, a skill's name means that skill wherever it can."""
        skills = {name: kind.baselines for name, (kind, _) in cls.skills_of(parameters).items()}
        return {POLICY: ("random", *skills), **skills}

    def as_policy(self) -> PolicyOverOptions:
        for skill in self.options.skills:
            if type(skill) not in (Seek, FollowWall, Doorways):
                raise BadInput(
                    f"its skill '{skill.name}' acts by code that the file does not hold; only "
                    "skills of the kinds seek, follow-wall and doorways can be exported"
                )
        return self.afresh()

    def layouts(self) -> dict[str, Layout]:
        skills = {
            name: layout
            for skill in self.options.skills
            for name, layout in skill.layouts().items()
        }
        if self.options.lone:
            return skills
        return {TABLE: Layout(self.abstraction, self.options.names), **skills}

    def notes(self) -> Data:
        if self.view is None or self.options.lone:
            return {}
        notes: Data = {
            "option": self.options.names[self.running[0]],
            "option_number": int(self.running[0]),
        }
        for skill, option, copies in self.options.in_use(self.running):
            if copies[0] and (points := skill.subgoal(self.view, option)) is not None:
                notes["subgoal"] = points[0].tolist()
        return notes

    def _mirror(self) -> tuple[Ints | None, list[int]]:
        """Return the images of the states and the options, if their values are symmetric."""
        if not self.abstraction.declaration.mirror:
            return None, []
        images = self.options.images(self.spec.action_mirror)
        if images:
            return mirrored_states(self.abstraction, images), images
        if self.parameters.policy_over_options:
            raise BadInput("mirror is true, but some option has no mirror image; set it to false")
        return None, []  # the scene is symmetric, but these options are not
