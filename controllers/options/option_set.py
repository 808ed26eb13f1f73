"""A controller's skills: how they are made from its settings, and taught from its steps."""

import numpy as np

from robosim.abstraction import Abstraction, Field, Fields
from robosim.arrays import Flags, Floats, Ints
from robosim.errors import BadInput, about
from robosim.learning.controller import Controller, Step
from robosim.learning.skills.skill import Settings, Skill

from .balancing import Balance
from .doorways import Doorways
from .driving import FollowWall, Passages, Seek
from .policy import OptionSet

KINDS = (Seek, FollowWall, Passages, Doorways, Balance)
Declared = (
    Seek.Settings | FollowWall.Settings | Passages.Settings | Doorways.Settings | Balance.Settings
)
SkillTypes = dict[str, tuple[type[Skill], Settings]]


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


class SkillSet(OptionSet):
    """The options of skills that learn."""

    skills: list[Skill]

    def __init__(self, owner: Controller, declared: SkillTypes, primitives: bool) -> None:
        self.spec, skills = owner.spec, []
        for name, (kind, settings) in declared.items():
            with about(f"the skill '{name}'"):
                skills.append(kind(name, settings, owner))
        # For each option: its skill's name, its timeout, and whether it is Markov.
        traits = [
            (skill.name, skill.settings.termination.steps or np.inf, not skill.remembers)
            for skill in skills
            for _ in skill.names
        ]
        actions = self.spec.action_names if primitives or not traits else ()
        traits += [("", np.inf, True)] * len(actions)
        self.skill_names, timeouts, memoryless = map(np.array, zip(*traits, strict=True))
        self.markov = memoryless & np.isinf(timeouts)
        super().__init__(skills, actions, timeouts, Fields(self.spec.observation), self.spec.copies)
        self.lone = len(self.names) == self.first_primitive == 1  # so there is nothing to choose

    def context_fields(self) -> list[Field]:
        """Name what the policy over options may see besides the observation."""
        return [
            Field("stalled", "steps", 0, self.spec.step_limit),  # since the closest approach
            Field("last_option", "", 0, len(self.names) - 1, discrete=True, words=(*self.names,)),
            Field("setback", "m", 0, np.inf),  # how much farther the goal is than at that approach
            *(field for skill in self.skills for field in skill.context_fields()),
        ]

    def images(self, actions: tuple[int, ...] | None) -> list[int] | None:
        """Return each option's mirror image, given each action's, or None if any has none."""
        parts = [skill.images() for skill in self.skills]
        if self.primitives:
            parts.append(actions)
        numbered = zip(self.firsts, parts, strict=False)
        images = [first + image for first, part in numbered for image in part or ()]
        return images if len(images) == len(self.names) else None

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
        for skill, first in zip(self.skills, self.firsts, strict=False):
            skill.plan(q, slice(first, first + len(skill.names)))
