"""The calls that give a Run, and those that take one."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from robosim.abstraction.features import Feature
from robosim.api import training
from robosim.api.arguments import Place, Settings, keys_from, path_of, reach, typed, whole
from robosim.api.console import say
from robosim.api.results import Result
from robosim.api.run import Run
from robosim.api.testing import baseline, in_place, names_a_part
from robosim.errors import BadInput
from robosim.learning.controller import Functions
from robosim.runs import code
from robosim.runs.code import check_same_functions
from robosim.runs.description import Description
from robosim.runs.folder import Run as Stored
from robosim.runs.starting import new_run, resumed
from robosim.training.catalogue import Choice, choice_of, name_of
from robosim.world.scene import Scene
from robosim.world.stored import is_run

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
) -> Run:
    """Learn a scene, and write a run folder. The arguments are the flags of `robosim train`.

    `controller` is a name, a file or a class. `reward(step)` replaces the training reward, and
    each of `features` is a function of a view that axes may name. Both take batches.
    With `report=None`, the report is drawn unless the run was finished already.
    """
    source, choice, functions = typed(scene), choice_of(controller), _functions(reward, features)
    given = keys_from(settings, steps=steps, episodes=episodes, copies=copies)
    seed = None if seed is None else whole("seed", seed)
    folder, earlier = (path_of(it) if it else None for it in (out, reuse))
    with reach(connect, keys) as access:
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
        run.verdict = training.complete(access.client, stored, report, run, run.resume_command)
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
    functions = _functions(reward, features)
    stored = Stored.open(path_of(folder), choice_of(controller), functions=functions)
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
    said, name = Description.read(path), name_of(choice)
    if names_a_part(choice):
        run = load(path, features=features, connect=connect, keys=keys)
        return run.evaluate(controller=choice, **test)
    if not name or code.is_own(path, said, name):
        run = load(path, controller=choice, features=features, connect=connect, keys=keys)
        return run.evaluate(**test)
    with reach(connect, keys) as access:
        stored = baseline(access.client, path, said, choice, _functions(None, features))
    result = Run(stored, connect, keys).evaluate(**test)
    result.words = in_place(name, said.controller) + result.words
    return result


def plot(*runs: Run | Mapping[str, Run], column: str = "return") -> "Figure":
    """Draw the learning curves of several runs together. A dictionary gives them names."""
    from robosim.views.curves import comparison_figure

    named = [
        (str(name), run)
        for it in runs
        for name, run in (it.items() if isinstance(it, Mapping) else [(it.folder.name, it)])
    ]
    return comparison_figure([(name, run.curves()) for name, run in named], column)


def _functions(reward: Any, features: Any) -> Functions:
    if not (reward is None or callable(reward)):
        raise BadInput("reward: give a function of a step; a scene's own numbers go in settings")
    features = {} if features is None else features
    if not isinstance(features, Mapping) or not all(
        isinstance(name, str) and (callable(it) or isinstance(it, Feature))
        for name, it in features.items()
    ):
        raise BadInput('features: give functions by name, as in {"pace": lambda view: …}')
    return Functions(reward, dict(features))
