"""All of a controller's options, numbered together: each skill's, then the primitive actions."""

from collections.abc import Iterator

import numpy as np

from robosim.abstraction import Abstraction, Field, Fields
from robosim.arrays import Flags, Floats, Ints
from robosim.errors import BadInput, about
from robosim.learning.controller import Controller, Step, View
from robosim.learning.skills.skill import Settings, Skill

from .balancing import Balance
from .doorways import Doorways
from .driving import FollowWall, Passages, Seek

KINDS = (Seek, FollowWall, Passages, Doorways, Balance)
Declared = (
    Seek.Settings | FollowWall.Settings | Passages.Settings | Doorways.Settings | Balance.Settings
)
SkillTypes = dict[str, tuple[type[Skill], Settings]]
NOTICEABLE = 0.01  # metres; a step that gains less on the goal counts as stalled


def skill_types(declared: dict[str, Declared | bool]) -> SkillTypes:
    """Pair a scene's settings with their classes. `false` drops a skill that a scene inherits."""
    classes = {kind.Settings: kind for kind in KINDS}
    if True in declared.values():
        raise BadInput("skills: give each a table of settings, or false")
    return {
        name: (classes[type(keys)], keys)
        for name, keys in declared.items()
        if isinstance(keys, Settings)
    }


def mirrored_states(abstraction: Abstraction, images: list[int]) -> Ints:
    """Return each state's mirror image, in which the last option is that option's image."""
    states = np.reshape(abstraction.mirror, abstraction.shape)  # type: ignore[arg-type]
    for number, bins in enumerate(abstraction.axes):
        if bins.axis.feature == "last_option" and images != sorted(images):
            if not bins.one_per_value:
                raise BadInput("mirror is true, so last_option takes no edges or bins")
            states = states.take(images, axis=number)
    return states.ravel()


class OptionSet:
    """Runs options, and passes each step to their skills. `running` has each copy's option.

    It also remembers a little of each episode, which skills and the policy over options may use.
    """

    def __init__(self, owner: Controller, skills: SkillTypes, primitives: bool) -> None:
        self.skills: list[Skill] = []
        for name, (kind, settings) in skills.items():
            with about(f"the skill '{name}'"):
                self.skills.append(kind(name, settings, owner))
        self.names = [name for skill in self.skills for name in skill.names]
        self._firsts = np.cumsum([0, *(len(skill.names) for skill in self.skills)]).tolist()
        self.first_primitive = len(self.names)
        self._primitives = primitives or not self.names
        if self._primitives:
            self.names += owner.spec.action_names
        self.lone = len(self.names) == self.first_primitive == 1  # so there is nothing to choose

        # For each option: its skill's name, its timeout, and whether it is Markov.
        traits = [
            (skill.name, skill.settings.termination.steps or np.inf, not skill.remembers)
            for skill in self.skills
            for _ in skill.names
        ]
        traits += [("", np.inf, True)] * (len(self.names) - len(traits))
        self.skill_names, self.timeouts, memoryless = map(np.array, zip(*traits, strict=True))
        self.markov = memoryless & np.isinf(self.timeouts)

        self.spec, self._observed = owner.spec, Fields(owner.spec.observation)
        self.closest, self.gain = np.zeros((2, self.spec.copies))  # metres; gain is the last step's
        self.stalled, self.last_option = np.zeros((2, self.spec.copies), np.int64)

    def context_fields(self) -> list[Field]:
        """Name what the policy over options may see besides the observation."""
        return [
            Field("stalled", "steps", 0, self.spec.step_limit),  # since the closest approach
            Field("last_option", "", 0, len(self.names) - 1, discrete=True, words=(*self.names,)),
            Field("setback", "m", 0, np.inf),  # how much farther the goal is than at that approach
            *(field for skill in self.skills for field in skill.context_fields()),
        ]

    def with_context(self, view: View) -> Floats:
        known = [column for skill in self.skills for column in skill.context(view)]
        setback = self._distance(view) - self.closest
        return np.column_stack([view.observation, self.stalled, self.last_option, setback, *known])

    def reset(self, view: View, copies: Flags) -> None:
        self.closest[copies] = self._distance(view)[copies]
        self.stalled[copies] = self.last_option[copies] = 0

    def begin(self, running: Ints, copies: Flags) -> None:
        self.last_option[copies] = running[copies]
        for skill, _, own in self.in_use(running):
            skill.begin(copies & own, self.closest)

    def advance(self, view: View) -> None:
        self.gain = np.maximum(self.closest - self._distance(view), 0)
        self.closest -= self.gain
        self.stalled = np.where(self.gain < NOTICEABLE, self.stalled + 1, 0)

    def _distance(self, view: View) -> Floats:
        if "goal_distance" in self._observed:
            return self._observed.read(view.observation, "goal_distance")
        return np.zeros(len(view.state))

    def images(self, actions: tuple[int, ...] | None) -> list[int] | None:
        """Return each option's mirror image, given each action's, or None if any has none."""
        parts = [skill.images() for skill in self.skills]
        if self._primitives:
            parts.append(actions)
        numbered = zip(self._firsts, parts, strict=False)
        images = [first + image for first, part in numbered for image in part or ()]
        return images if len(images) == len(self.names) else None

    def in_use(self, running: Ints) -> Iterator[tuple[Skill, Ints, Flags]]:
        """Yield each skill in use, its own number for each copy's option, and its copies."""
        for skill, first in zip(self.skills, self._firsts, strict=False):
            if (copies := (running >= first) & (running < first + len(skill.names))).any():
                yield skill, np.where(copies, running - first, 0), copies

    def can_start(self, view: View) -> Flags:
        """Return the initiation sets: for each copy, which options it may start."""
        parts = [skill.can_start(view) for skill in self.skills]
        can = np.hstack([*parts, view.allowed] if self._primitives else parts)
        can[~can.any(axis=1), 0] = True  # where nothing applies, the first is better than none
        return can

    def act(self, view: View, running: Ints) -> Ints:
        actions = running - self.first_primitive
        for skill, option, copies in self.in_use(running):
            actions[copies] = skill.act(view, option, skill.epsilon)[copies]
        return actions

    def stops(self, step: Step, running: Ints) -> Flags:
        stops = running >= self.first_primitive
        for skill, option, copies in self.in_use(running):
            stops |= skill.stops(step, option) & copies
        return stops

    def agrees(self, step: Step, running: Ints) -> Flags:
        """Return where these options would have taken the action that was taken."""
        agrees = running - self.first_primitive == step.action
        for skill, option, copies in self.in_use(running):
            agrees |= skill.agrees(step, option) & copies
        return agrees

    def learn(self, step: Step, running: Ints) -> None:
        """Let each skill learn from its own steps, or from all that concern it."""
        for skill, option, copies in self.in_use(running):
            if not skill.learns_by_watching:
                skill.learn(step, option, copies)
        for skill in self.skills:
            if skill.learns_by_watching:
                concerned = skill.can_start(step.before)
                for number in np.flatnonzero(concerned.any(axis=0)):
                    skill.learn(step, np.full(len(running), number), concerned[:, number].copy())

    def plan(self, q: Floats) -> None:
        for skill, first in zip(self.skills, self._firsts, strict=False):
            skill.plan(q, slice(first, first + len(skill.names)))
