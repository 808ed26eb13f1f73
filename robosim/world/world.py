"""The one interface to every kind of world: N copies of a scene, stepped together."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from robosim.abstraction import Abstraction, Field
from robosim.arrays import Array, Data, Flags, Floats, Image, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput, about
from robosim.spec import Afterstates, Spec, Symmetry
from robosim.world.binning import Binning
from robosim.world.body import Body
from robosim.world.kind import kind_named
from robosim.world.scene import Scene
from robosim.world.schemas import for_training
from robosim.world.streams import Streams, first_position

OUTCOMES = ("running", "goal", "collision", "fall", "time-out")
RUNNING, GOAL, COLLISION, FALL, TIME_OUT = range(len(OUTCOMES))
_HELD = -1  # in place of an outcome: the copy's step does not count

FAR_APART = 2**32  # the default stride: no copy's episode numbers ever reach another's


@dataclass(frozen=True)
class Traits:
    """What a kind of world says about itself. The rest of the spec comes from the scene."""

    observation: tuple[Field, ...]
    action_names: tuple[str, ...]
    step_limit: int
    dt: float = 0.0
    command: tuple[Field, ...] = ()
    outcomes: tuple[str, ...] = OUTCOMES  # a kind may add to the end of these
    successes: tuple[str, ...] = ("goal",)
    action_mirror: tuple[int, ...] | None = None
    details: Data = field(default_factory=dict)
    figures: dict[str, str] = field(default_factory=dict)  # the unit of each of `World.figures`


class Advance(NamedTuple):
    """What one step did to every copy."""

    observation: Floats
    reward: Floats  # by the scene that is being played
    test_reward: Floats  # by the scene as written, with no training overlay
    outcome: Ints  # RUNNING, unless the task itself has ended


class World(ABC):
    """N copies of a scene.

    A subclass says how episodes begin and advance. This class seeds them, keeps their lengths and
    scores, ends them when time is up, starts the next, and gives each observation's state.
    """

    edits_every_copy: ClassVar[bool] = False  # an edit holds for all, whichever copy it names

    def __init__(self, scene: Scene, copies: int, traits: Traits) -> None:
        names = Counter(field.name for field in traits.observation)
        if twice := [name for name, count in names.items() if count > 1]:
            raise BadInput(f"two fields of the observation are called {twice[0]!r}; rename one")
        self.copies = copies
        self.streams = Streams(copies)
        self.lengths = np.zeros(copies, np.int64)  # steps so far in each copy's episode
        self.step_limits = np.full(copies, traits.step_limit)
        with about("abstraction"):
            self.abstraction = Abstraction(scene.abstraction, traits.observation)
        for name, declaration in scene.abstractions.items():
            with about(f"abstractions.{name}"):
                Abstraction(declaration, traits.observation)
        self._states_of = Binning(self.abstraction)
        self.spec = _spec_of(scene, copies, traits, self.abstraction)
        self._scores = np.zeros(copies)
        self._episodes = np.zeros(copies, np.int64)
        self._seeds = np.zeros(copies, np.int64)
        self._stride = 1
        self._faced = np.empty(0)  # the observations from which the next step begins
        self._held: list[int] = []
        self._ended = np.zeros(copies, np.int64)  # room to list the copies whose episodes end
        # The seconds that each copy's latest step took, if `details` declare "durations".
        self.durations: Floats | None = None
        self.measuring = False  # a client wants the figures of each episode
        self.offering = False  # a client wants afterstates in place of masks
        self.keeps_endings = False
        self._endings: dict[int, Data] = {}  # how each copy looked as its last episode ended

    @property
    def started(self) -> bool:
        return len(self._faced) > 0

    @abstractmethod
    def begin(self, copies: Ints) -> Floats:
        """Start new episodes from the copies' streams, and return their first observations."""

    @abstractmethod
    def advance(self, control: Array) -> Advance:
        """Take one step, given a number for each copy, or a row of floats for each."""

    @abstractmethod
    def look(self, copy: int) -> Data:
        """Return what moves in one copy, for drawing."""

    def scenery(self) -> Data:
        """Return what stands still, for drawing."""
        return {}

    def facts(self) -> Data:
        """Return what `show` should say besides the spec."""
        return {}

    def allowed(self) -> Flags | None:
        """Return which actions each copy should choose from now, if not all."""
        return None

    def afterstates(self) -> Afterstates:
        """Return the legal moves of a game whose `details` declare "afterstates"."""
        raise NotImplementedError

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        """Return figures of the episode that has just ended, for `eval` to report.

        Each is a ratio, such as metres over seconds, so that episodes can be summed.
        """
        return {}

    def forget(self) -> None:  # noqa: B027
        """Lose every trace of earlier episodes."""

    def rest(self) -> None:  # noqa: B027
        """Cut a real body's motors."""

    def catch_up(self) -> Floats | None:
        """Return what a real body observes now, if it has moved on since it was last observed."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free what garbage collection would not."""

    def model(self) -> Data:
        """Return the exact finite model."""
        raise BadInput(f"a {self.spec.kind} scene has no finite model")

    def map(self) -> Data:
        """Return what the robot may know about its floor before it senses anything."""
        raise BadInput(f"a {self.spec.kind} scene has no map")

    def render(self, copy: int, width: int, height: int, final: bool = False) -> Image:
        """Return a picture of one copy, or with `final` of where its last episode ended."""
        from robosim.world.camera import Camera, photograph
        from robosim.world.looks import Snapshot, looks_of

        looks = looks_of(self.spec, self.scenery())
        now = Snapshot((final and self._endings.get(copy)) or self.look(copy))
        return photograph(Camera(width, height, looks.fixed()), looks, now)

    def edit(self, copy: int, change: Data) -> Floats | None:
        """Let a person interfere with the running episode. Return what the copy now observes."""
        raise BadInput(f"a {self.spec.kind} scene cannot be changed while it runs")

    def reset(self, seed: int, first: int = 0, stride: int = FAR_APART, repeat: int = 1) -> Data:
        """Start afresh. Copy c plays episode (`first` + c) // `repeat`, then every `stride`-th."""
        episodes = (first + np.arange(self.copies)) // repeat
        return self.reseed(np.arange(self.copies), np.full(self.copies, seed), episodes, stride)

    def reseed(
        self, copies: Ints, seeds: Ints, episodes: Ints, stride: int, others_carry_on: bool = False
    ) -> Data:
        """Start some copies afresh, each at an episode of its own seed. The others carry on.

        Those may be in another part of a world that is spread over processes.
        """
        everyone = len(copies) == self.copies and not others_carry_on
        if not (everyone or self.started):
            raise BadInput("the first reset must start every copy")
        if self.started:
            self._keep_endings(copies)
            if everyone:
                self.forget()
        self._seeds[copies], self._episodes[copies], self._stride = seeds, episodes, stride
        observation = self._restart(copies) if everyone else self._faced.copy()
        if len(copies) and not everyone:
            observation[copies] = self._restart(copies)
        return self.facing(observation)

    def facing(self, observation: Floats) -> Data:
        """Take the next step from these observations. Return them, with their states and masks."""
        reply: Data = {"observation": observation, "state": self._states_of(observation)}
        if (allowed := self.allowed()) is not None:
            reply["allowed"] = allowed
        self._faced, self._held = observation, []
        return reply

    def hold(self, copies: list[int]) -> None:
        """Have the next step leave these copies at the start of their episodes."""
        if copies and (max(copies) >= self.copies or self.lengths[copies].any()):
            raise BadInput("hold: name only copies that are at the start of an episode")
        self._held = sorted(set(copies)) if copies else []

    def step(self, control: Array, look: bool = False) -> Data:
        """Advance every copy. One whose episode ends starts its next, unless it is a real body.

        With `look`, the reply also shows where the step ended for the first copy.
        """
        if not self.started:
            raise BadInput("reset the world before its first step")
        observation, reward, test_reward, outcome = self.advance(control)
        if self._held:  # a batch moves as one, so their step is undone: an episode's start repeats
            held, self._held = np.array(self._held), []
            observation, reward, outcome = observation.copy(), reward.copy(), outcome.copy()
            observation[held], reward[held], outcome[held] = self._restart(held), 0, _HELD
        outcome = outcome.astype(np.int64)
        terminated, truncated = np.empty(self.copies, bool), np.empty(self.copies, bool)
        counters = self.lengths, self._scores, self.step_limits
        endings = _count_step(test_reward, *counters, outcome, terminated, truncated, self._ended)
        reply: Data = {
            "observation": observation,
            "reward": reward,
            "terminated": terminated,
            "truncated": truncated,
            "outcome": outcome,
            "final_observation": observation,
            "score": self._scores.copy(),
            "length": self.lengths.copy(),
        }
        if self.durations is not None:
            reply["duration"] = self.durations
        if not self.offering and (allowed := self.allowed()) is not None:
            reply["allowed"] = reply["final_allowed"] = allowed
        if look:
            reply["look"] = self.look(0)
        if endings:
            self._begin_the_next(self._ended[:endings].copy(), reply)
        else:
            reply["state"] = reply["final_state"] = self._states_of(observation)
        if self.offering:
            reply["afterstates"] = self.afterstates()._asdict()
        self._faced = reply["observation"]
        return reply

    def _begin_the_next(self, ended: Ints, reply: Data) -> None:
        """Start the episodes that follow those that have ended, and show them in a step's reply."""
        self._keep_endings(ended)
        if self.measuring:
            reply["figures"] = self._figures_of(ended, reply["outcome"])
        if self.spec.one_body:  # nobody may want another episode, so that waits for a reset
            self.rest()
            reply["state"] = reply["final_state"] = self._states_of(reply["observation"])
            return
        final, fresh = reply["final_observation"], self._restart(ended, self._stride)
        both = np.concatenate([final, fresh], dtype=final.dtype, casting="unsafe")
        states = self._states_of(both)  # in one call, which costs much the same whatever its size
        reply["observation"], reply["state"] = both[: self.copies], states[: self.copies]
        reply["final_state"] = reply["state"].copy()
        _move_up(both, states, ended)
        if "allowed" in reply:
            reply["allowed"] = self.allowed()

    def _figures_of(self, ended: Ints, outcome: Ints) -> dict[str, Floats]:
        figures = {name: np.zeros((self.copies, 2)) for name in self.spec.figures}
        for copy in ended.tolist():
            for name, ratio in self.figures(copy, int(outcome[copy])).items():
                figures[name][copy] = ratio
        return figures

    def _keep_endings(self, copies: Ints) -> None:
        if self.keeps_endings:
            self._endings |= {copy: self.look(copy) for copy in copies.tolist()}

    def _restart(self, copies: Ints, skip: int = 0) -> Floats:
        """Start some copies' episodes again, or those that are numbered `skip` higher."""
        counters = self._episodes, self.streams.positions, self.lengths, self._scores
        _start_counting(copies, skip, self._seeds, *counters)
        return self.begin(copies)


# Most of a cheap world's step is the fixed cost of its calls, which is least for a compiled
# function that is handed the arrays to fill.


@compiled(allocates=False)
def _start_counting(
    copies: Ints,
    skip: int,
    seeds: Ints,
    episodes: Ints,
    positions: Array,
    lengths: Ints,
    scores: Floats,
) -> None:
    for copy in copies:
        episodes[copy] += skip
        positions[copy] = first_position(seeds[copy], episodes[copy])
        lengths[copy], scores[copy] = 0, 0.0


@compiled(allocates=False)
def _count_step(
    reward: Floats,
    lengths: Ints,
    scores: Floats,
    limits: Ints,
    outcome: Ints,
    terminated: Flags,
    truncated: Flags,
    ended: Ints,
) -> int:
    """Add a step to each episode's length and score, and a time-out to its outcome if one is due.

    Fill in the flags, list the copies whose episodes have ended, and return how many they are.
    """
    for copy in range(len(outcome)):
        lengths[copy] += 0 if outcome[copy] == _HELD else 1
        scores[copy] += 0.0 if outcome[copy] == _HELD else reward[copy]
    for copy in range(len(outcome)):
        terminated[copy], truncated[copy] = outcome[copy] > RUNNING, lengths[copy] >= limits[copy]
    for copy in range(len(outcome)):
        otherwise = TIME_OUT if truncated[copy] else RUNNING
        outcome[copy] = outcome[copy] if terminated[copy] else otherwise
    count = 0
    for copy in range(len(outcome)):
        ended[count] = copy
        count += outcome[copy] != RUNNING
    return count


@compiled(allocates=False)
def _move_up(observations: Floats, states: Ints, ended: Ints) -> None:
    """Put the last rows, of which there is one for each ended copy, in those copies' places."""
    for row, copy in enumerate(ended, len(states) - len(ended)):
        states[copy] = states[row]
        for column in range(observations.shape[1]):
            observations[copy, column] = observations[row, column]


def _spec_of(scene: Scene, copies: int, traits: Traits, abstraction: Abstraction) -> Spec:
    symmetry = None
    if scene.abstraction.mirror:
        if traits.action_mirror is None:
            raise BadInput(
                "abstraction.mirror is true, but some action has no mirror image; add one, or "
                "set mirror = false"
            )
        symmetry = Symmetry(abstraction.mirror, traits.action_mirror)
    return Spec(
        scene=scene.name,
        kind=scene.kind,
        copies=copies,
        states=abstraction.states,
        actions=len(traits.action_names),
        action_names=traits.action_names,
        action_mirror=traits.action_mirror,
        dt=traits.dt,
        step_limit=traits.step_limit,
        observation=traits.observation,
        command=traits.command,
        outcomes=traits.outcomes,
        successes=traits.successes,
        abstraction=scene.abstraction,
        abstractions=scene.abstractions,
        symmetry=symmetry,
        details=traits.details,
        figures=traits.figures,
        one_body=scene.one_body,
    )


def build_world(
    scene: Scene, copies: int = 1, train: bool = False, body: Body | None = None
) -> World:
    """A scene that is one real body can be built only by the worker that keeps the `body`."""
    with about(scene.name):
        played, kind = for_training(scene) if train else scene, kind_named(scene.kind)
        if not scene.one_body:
            return kind.World(played, scene, copies)
        if body is None:
            raise BadInput("it is one real body, which only train, eval, watch and record can open")
        if copies > 1:
            raise BadInput("copies: it is one real body, and has one copy")
        return kind.BodyWorld(played, scene, body)
