"""A run as Python sees it, and the calls that give one or take one."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from robosim.abstraction.features import Feature
from robosim.api import games, testing, training
from robosim.api.arguments import (
    Place,
    Settings,
    keys_from,
    named_runs,
    path_of,
    reach,
    typed,
    whole,
)
from robosim.api.console import resume_command, say
from robosim.api.results import Film, Result
from robosim.api.testing import Evaluation, baseline, in_place, is_baseline, names_a_part
from robosim.api.training import OnProgress, check_on_progress, columns_of
from robosim.arrays import Array, Floats
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.learning.controller import Functions
from robosim.runs.checkpoint import Manifest
from robosim.runs.code import check_same_functions
from robosim.runs.folder import StoredRun
from robosim.runs.playback import tests_of
from robosim.runs.starting import new_run, resumed
from robosim.runs.transfer import checked_scene_for
from robosim.runs.writing import writing_output
from robosim.text import printable
from robosim.training.catalogue import Choice, choice_of, is_class
from robosim.views.trial_log import has_trials
from robosim.world.scene import Scene
from robosim.world.stored import is_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from robosim.views.curves import Curves


class Run:
    """What `robosim.train` and `robosim.load` return. It holds no lock, process or world.

    Wherever a method takes `scene` and `settings`, they choose another world to play in.
    """

    def __init__(
        self, stored: StoredRun, connect: str | None = None, keys: Place | None = None
    ) -> None:
        self.stored, self._connect, self._keys = stored, connect, keys
        self.folder = stored.folder.absolute()
        self.verdict: Result | None = None  # of the test with which training ended
        self._learned_on: Place | None = None  # a device's port, only for `resume_command`

    @property
    def summary(self) -> Result:
        """What `robosim train --json` gives. A run that was only loaded has had no test."""
        return training.result_of(self.stored, self.verdict)

    @property
    def resume_command(self) -> str:
        """The shell's line for going on with this run."""
        return resume_command(
            "train", self.stored.folder, self._connect, self._keys, self._learned_on
        )

    @property
    def steps(self) -> int:
        return self.stored.progress.steps

    @property
    def tables(self) -> dict[str, Floats]:
        """A copy of each of the policy's tables, without the axis of learners."""
        return {name: table[0].copy() for name, table in self.stored.progress.policy.items()}

    @property
    def q(self) -> Floats:
        """The policy's action values, by state and action."""
        if "q" not in (tables := self.tables):
            raise BadInput(f"this run has no table called q; its `tables` are {[*tables]}")
        return tables["q"]

    @property
    def episodes(self) -> dict[str, Array]:
        """The columns of episodes.csv, with a row for each episode of training.

        The `success` of practice is NaN. The summary's `tests` say how such a run went.
        """
        return columns_of(self.stored.episodes)

    def evaluate(
        self,
        episodes: int | None = None,
        seed: int = 0,
        *,
        scene: Place | Scene | None = None,
        settings: Settings = None,
        physical: bool = False,
        controller: Choice | Place = None,
        device: Place | None = None,
    ) -> Evaluation:
        """Test the policy on episodes that it has never seen, as `robosim eval` does.

        `controller` is a baseline to play in its place, such as "random", or in place of one
        learned part, such as "policy_over_options=random". It plays 200 episodes unless told, or 3
        on a real body.
        """
        count = None if episodes is None else whole("episodes", episodes, 1, 10**6)
        seed = whole("seed", seed)
        other, keys, instead = typed(scene), keys_from(settings), choice_of(controller)
        with self._client(device) as client:
            return testing.tested(
                client, self.stored, self.folder, other, keys, physical, count, seed, instead
            )

    def rollout(
        self,
        seed: int = 0,
        *,
        scene: Place | Scene | None = None,
        settings: Settings = None,
        device: Place | None = None,
    ) -> dict[str, Array]:
        """Play one test episode. A row has the observed fields, the action and the reward."""
        with self._playing(scene, settings, device) as (client, test):
            return testing.rollout(client, self.stored, test, whole("seed", seed))

    def curves(self) -> "Curves":
        """Return the learning curves that `plot` and `film` draw."""
        from robosim.views.curves import Curves

        with self._client() as client:
            return Curves.of(self.stored, tests_of(client, self.stored))

    def plot(self) -> "Figure":
        """Draw the report: the learning curves, the table, and some test episodes."""
        with self._client() as client:
            return testing.report_of(client, self.stored)

    def film(
        self,
        out: Place | None = None,
        seed: int = 0,
        *,
        scene: Place | Scene | None = None,
        settings: Settings = None,
        overwrite: bool = False,
    ) -> Film:
        """Film a test episode, as played at several stages of learning.

        `out` is a .gif, an .mp4, or an .html, which is a 3-D replay. A notebook shows any of them.
        """
        path = path_of(out) if out else self.folder / "film.gif"
        overwrite = overwrite or path.absolute() == self.folder / "film.gif"  # the run's own
        # Trials are drawn from their readings, so they need no rig.
        as_kept = has_trials(self.stored.progress.policy) and not (scene or settings or seed)
        with writing_output(path, overwrite), self._client() as client:
            test = self.stored.plan.scene
            if not as_kept:
                test = checked_scene_for(client, self.stored, typed(scene), keys_from(settings))
            training.film(client, self.stored, test, whole("seed", seed), path)
        return Film(path)

    def record(self, out: Place, seed: int = 0, **more: Any) -> Result:
        """Write a test episode as .csv, .png or .mcap. `more` is as for `robosim.record`."""
        from robosim.api.recording import record

        return record(self, out=out, seed=seed, connect=self._connect, keys=self._keys, **more)

    def export(self, out: Place | None = None, *, overwrite: bool = False) -> Result:
        """Write the whole policy as a .py file that needs only numpy, or as a .h file in C."""
        from robosim.api.exporting import export

        with self._client() as client:
            path = path_of(out) if out else self.folder / "policy.py"
            return export(client, self.stored, path, overwrite)

    def resume(
        self,
        steps: int | None = None,
        *,
        episodes: int | None = None,
        copies: int | None = None,
        settings: Settings = None,
        controller: Choice | Place = None,
        report: bool = False,
        device: Place | None = None,
        on_progress: OnProgress | None = None,
    ) -> Self:
        """Go on learning, up to a total of `steps` or `episodes`. `controller` is mended code."""
        check_on_progress(on_progress)
        plan = self.stored.plan
        keys = keys_from(settings, steps=steps, episodes=episodes, copies=copies)
        choice = choice_of(controller) or (plan.controller if is_class(plan.name) else None)
        self._learned_on = device
        with self._client(device) as client:
            self.stored = resumed(client, str(self.folder), choice, keys, functions=plan.functions)
            self.verdict = None  # it must not outlive its tables, if training is stopped
            self.verdict = training.complete(
                client, self.stored, report, self, self.resume_command, on_progress
            )
        return self

    def play(self, side: str | None = None, seed: int | None = None, page: bool = False) -> Result:
        """Play a game against the run, by typing or on a `page`. With no seed, the dice are new."""
        games.rules_of(self.stored)
        seed = secrets.randbits(32) if seed is None else whole("seed", seed)
        with self._client() as client:
            return games.match(client, self.stored, side, seed, page)

    def play_against(self, opponent: str, count: int = 1000, seed: int = 0) -> Result:
        """Have the run play so many games against a program, such as "gnubg"."""
        games.rules_of(self.stored)
        count, seed = whole("games", count, 1, 10**7), whole("seed", seed)
        with self._client() as client:
            return games.against(client, self.stored, opponent, count, seed)

    def play_every_game(self) -> Result:
        """Try every line of play against the run, on both sides."""
        return games.every_game(self.stored)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        stored, plan = self.stored, self.stored.plan
        state = "" if stored.finished else ", unfinished"
        given = f", with its own {' and '.join(stored.needs)}" if stored.needs else ""
        return printable(
            f"<Run {stored.folder}: {Path(plan.name).name} on {plan.scene.name}{given}, "
            f"{stored.progress.words()}{state}>" + (f"\n{self.verdict!r}" if self.verdict else "")
        )

    @contextmanager
    def _client(self, device: Place | None = None) -> Iterator[Client]:
        with reach(self._connect, self._keys, device=device) as access:
            yield access.client

    @contextmanager
    def _playing(
        self, scene: Any, settings: Settings, device: Place | None = None
    ) -> Iterator[tuple[Client, Scene]]:
        other, keys = typed(scene), keys_from(settings)
        with self._client(device) as client:
            yield client, checked_scene_for(client, self.stored, other, keys)


if TYPE_CHECKING:
    from matplotlib.figure import Figure

Features = Mapping[str, Callable | Feature] | None


def train(
    scene: Place | Scene,
    controller: Choice | Place = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    copies: int | None = None,
    seed: int | None = None,
    settings: Settings = None,
    reward: Callable | None = None,
    features: Features = None,
    out: Place | None = None,
    resume: bool = False,
    reuse: Place | None = None,
    report: bool | None = False,
    connect: str | None = None,
    keys: Place | None = None,
    device: Place | None = None,
    on_progress: OnProgress | None = None,
) -> Run:
    """Learn a scene, and write a run folder. The arguments are the flags of `robosim train`.

    `controller` is a name, a file or a class. `reward(step)` replaces the training reward, and
    each of `features` is a function of a view that axes may name. Both take batches.
    With `report=None`, the report is drawn unless the run was finished already.

    `on_progress(steps, episodes)` gets the steps so far, and the columns of `Run.episodes` for
    those that have ended since its last call. It is called after each hundredth of the budget in
    which any has. If it raises an exception, the run is saved before that goes on to the caller.
    """
    check_on_progress(on_progress)
    source, choice, functions = typed(scene), choice_of(controller), functions_of(reward, features)
    given = keys_from(settings, steps=steps, episodes=episodes, copies=copies)
    seed = None if seed is None else whole("seed", seed)
    folder, earlier = path_of(out) if out else None, path_of(reuse) if reuse else None
    with reach(connect, keys, device=device) as access:
        if resume:
            stored = resumed(access.client, source, choice, given, folder, seed, earlier, functions)
        else:
            of_a_run = isinstance(source, str) and is_run(path_of(source))
            stored = new_run(
                access.client, source, choice, given, seed or 0, folder, earlier, True, functions
            )
            if of_a_run and not reuse:
                say(f"This is a new run in the scene of {source}; --resume would go on with that.")
        run = Run(stored, connect, keys)
        run._learned_on = device
        run.verdict = training.complete(
            access.client, stored, report, run, run.resume_command, on_progress
        )
    return run


def load(
    folder: Place,
    *,
    controller: Choice | Place = None,
    reward: Callable | None = None,
    features: Features = None,
    connect: str | None = None,
    keys: Place | None = None,
) -> Run:
    """Open a run folder. One that was trained with features or a class needs them again.

    Its reward is needed only to resume it.
    """
    functions = functions_of(reward, features)
    stored = StoredRun.open(path_of(folder), choice_of(controller), functions=functions)
    if functions.names:
        with reach(connect, keys) as access:
            check_same_functions(access.client, stored.folder, stored.needs, stored.plan)
    return Run(stored, connect, keys)


def evaluate(
    folder: Place,
    controller: Choice | Place = None,
    *,
    features: Features = None,
    connect: str | None = None,
    keys: Place | None = None,
    **test: Any,
) -> Result:
    """Do as `robosim eval`: test a run, or in its place a `controller` that learns nothing.

    PART=BASELINE swaps only that learned part. The other arguments are those of `Run.evaluate`.
    """
    path, choice = path_of(folder), choice_of(controller)
    if names_a_part(choice):
        run = load(path, features=features, connect=connect, keys=keys)
        return run.evaluate(controller=choice, **test)
    if not is_baseline(path, choice):
        run = load(path, controller=choice, features=features, connect=connect, keys=keys)
        return run.evaluate(**test)
    manifest = Manifest.read(path)  # the run is not opened, so its own code need not be approved
    with reach(connect, keys) as access:
        stored = baseline(access.client, path, manifest, choice, functions_of(None, features))
    result = Run(stored, connect, keys).evaluate(**test)
    result.words = in_place(stored.plan.name, manifest.controller) + result.words
    return result


def plot(*runs: Run | Mapping[str, Run], column: str = "return") -> "Figure":
    """Draw the learning curves of several runs together. A dictionary gives them names."""
    from robosim.views.curves import comparison_figure

    curves = [(name or run.folder.name, run.curves()) for name, run in named_runs(runs)]
    return comparison_figure(curves, column)


def functions_of(reward: Any, features: Any) -> Functions:
    """Check the reward and the features that were given in Python."""
    if not (reward is None or callable(reward)):
        raise BadInput("reward: give a function of a step; a scene's own numbers go in settings")
    features = {} if features is None else features
    if not isinstance(features, Mapping) or not all(
        isinstance(name, str) and (callable(feature) or isinstance(feature, Feature))
        for name, feature in features.items()
    ):
        raise BadInput('features: give functions by name, as in {"pace": lambda view: …}')
    return Functions(reward, dict(features))
