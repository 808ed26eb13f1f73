"""All of a controller's options, numbered together: each skill's, then the primitive actions."""

from collections.abc import Iterator

import numpy as np

from robosim.arrays import Data, Flags, Floats, Ints
from robosim.errors import BadInput, about
from robosim.learning.controller import Controller, Step, View
from robosim.learning.skills.doorways import Doorways
from robosim.learning.skills.passages import Passages
from robosim.learning.skills.seeking import Seek
from robosim.learning.skills.skill import Settings, Skill
from robosim.learning.skills.wall_following import FollowWall

KINDS = (Seek, FollowWall, Passages, Doorways)
Declared = Seek.Settings | FollowWall.Settings | Passages.Settings | Doorways.Settings
Recipes = dict[str, tuple[type[Skill], Settings]]


def recipes_of(declared: dict[str, Declared | bool]) -> Recipes:
    """Pair a scene's settings with their classes. `false` drops a skill that a scene inherits."""
    classes = {kind.Settings: kind for kind in KINDS}
    if True in declared.values():
        raise BadInput("skills: give each a table of settings, or false")
    return {
        name: (classes[type(it)], it) for name, it in declared.items() if isinstance(it, Settings)
    }


class Repertoire:
    """`running` gives each copy's option by its number here."""

    def __init__(self, owner: Controller, recipes: Recipes, primitives: bool) -> None:
        self.skills: list[Skill] = []
        for name, (kind, settings) in recipes.items():
            with about(f"the skill '{name}'"):
                self.skills.append(kind(name, settings, owner))
        self.names = [name for skill in self.skills for name in skill.names]
        self._firsts = np.cumsum([0, *(len(skill.names) for skill in self.skills)]).tolist()
        self.first_primitive = len(self.names)
        self._primitives = primitives or not self.names
        self.names += owner.spec.action_names if self._primitives else ()

        # For each option: its skill's name, its most steps, and whether it is Markov.
        traits = [
            (skill.name, skill.settings.longest or np.inf, not skill.remembers)
            for skill in self.skills
            for _ in skill.names
        ]
        traits += [("", np.inf, True)] * (len(self.names) - len(traits))
        self.skill_names, self.longest, forgetful = map(np.array, zip(*traits, strict=True))
        self.markov = forgetful & np.isinf(self.longest)

    def images(self, actions: tuple[int, ...] | None) -> list[int] | None:
        """Return each option's mirror image, given each action's, or None if any has none."""
        parts = [skill.images() for skill in self.skills] + [actions] * self._primitives
        images = [
            first + it
            for first, part in zip(self._firsts, parts, strict=False)
            for it in part or ()
        ]
        return images if len(images) == len(self.names) else None

    def at_work(self, running: Ints) -> Iterator[tuple[Skill, Ints, Flags]]:
        """Yield each skill in use, its own number for each copy's option, and its copies."""
        for skill, first in zip(self.skills, self._firsts, strict=False):
            if (copies := (running >= first) & (running < first + len(skill.names))).any():
                yield skill, (running - first) * copies, copies

    def can_start(self, view: View) -> Flags:
        parts = [skill.can_start(view) for skill in self.skills]
        can = np.hstack([*parts, view.allowed] if self._primitives else parts)
        can[~can.any(axis=1), 0] = True  # where nothing applies, the first is better than none
        return can

    def act(self, view: View, running: Ints, practised: str) -> Ints:
        actions = running - self.first_primitive
        for skill, option, copies in self.at_work(running):
            exploring = skill.name == practised and skill.owner.learning
            epsilon = skill.owner.now(skill.settings.epsilon) if exploring else 0.0
            actions[copies] = skill.act(view, option, epsilon)[copies]
        return actions

    def stops(self, step: Step, running: Ints) -> Flags:
        stops = running >= self.first_primitive
        for skill, option, copies in self.at_work(running):
            stops |= skill.stops(step, option) & copies
        return stops

    def agrees(self, step: Step, running: Ints) -> Flags:
        """Return where these options would have taken the action that was taken."""
        agrees = running - self.first_primitive == step.action
        for skill, option, copies in self.at_work(running):
            agrees |= skill.agrees(step, option) & copies
        return agrees

    def learn(self, step: Step, running: Ints) -> None:
        """Let each skill learn from its own steps, or from all that concern it."""
        for skill, option, copies in self.at_work(running):
            if not skill.learns_by_watching:
                skill.learn(step, option, copies)
        for skill in self.skills:
            if skill.learns_by_watching:
                concerned = skill.can_start(step.before)
                for number in np.flatnonzero(concerned.any(axis=0)):
                    skill.learn(step, np.full(len(running), number), concerned[:, number].copy())

    def plan(self, chooser: Floats) -> None:
        for skill, first in zip(self.skills, self._firsts, strict=False):
            skill.plan(chooser, slice(first, first + len(skill.names)))

    def notes(self, view: View, running: Ints) -> Data:
        notes: Data = {"option": self.names[running[0]], "option_number": int(running[0])}
        for skill, option, copies in self.at_work(running):
            if copies[0] and (points := skill.subgoal(view, option)) is not None:
                notes["subgoal"] = points[0].tolist()
        return notes
