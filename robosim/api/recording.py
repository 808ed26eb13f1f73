"""Writes a test episode step by step: as a table, as a plot, or as a ROS 2 bag."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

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
from robosim.api.moving import moving
from robosim.api.results import Result
from robosim.api.run import Run
from robosim.api.testing import baseline, is_baseline
from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.errors import BadInput, Failure, about
from robosim.learning.controller import Functions
from robosim.runs.checkpoint import Manifest
from robosim.runs.folder import StoredRun
from robosim.runs.starting import learns
from robosim.runs.transfer import checked_scene_for
from robosim.runs.writing import replacing, writing_output
from robosim.studies.folder import write_sheet
from robosim.training.catalogue import Choice, choice_of
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.views.replay import replay
from robosim.views.time_plot import MOST_RUNS, time_plot
from robosim.world.episode import Episode, Measure
from robosim.world.kind import kind_named
from robosim.world.scene import Scene
from robosim.world.schemas import data_of

LONGEST = 50_000  # steps
SUFFIXES = (".csv", ".mcap", ".png", ".svg", ".pdf")


def record(
    *runs: Run | Place | Mapping[str, Run | Place],
    out: Place,
    seed: int = 0,
    controller: Choice | Place = None,
    beside: Sequence[Choice | Place] | str = (),
    scene: Place | Scene | None = None,
    settings: Settings = None,
    band: float | None = None,
    overwrite: bool = False,
    connect: str | None = None,
    keys: Place | None = None,
    device: Place | None = None,
) -> Result:
    """Write the same test episode of each run, as `robosim record` does. A dictionary names them.

    `beside` adds controllers that learn nothing, such as "lqr", in the first run's scene.
    """
    path, seed, other = path_of(out), whole("seed", seed), typed(scene)
    given, suffix = keys_from(settings), path.suffix.lower()
    beside = [beside] if isinstance(beside, str) else list(beside)
    named = named_runs(runs)
    _check_out(path, len(named), len(beside))
    with writing_output(path, overwrite), reach(connect, keys, device=device) as access:
        client = access.client
        players = _players(client, named, choice_of(controller), beside)
        scenes = {
            name: checked_scene_for(client, player, other, given)
            for name, player in players.items()
        }
        first, *others = scenes.values()
        if stranger := next((each for each in others if each.kind != first.kind), None):
            raise BadInput(f"a {first.kind} run and a {stranger.kind} run cannot share a record")
        kind = kind_named(first.kind)
        band = _band(band, kind.Episode.band, first)
        if suffix == ".mcap" and not kind.Topics:
            raise BadInput(f"--out {path}: a {first.kind} scene has no ROS 2 topics; use .csv")
        episodes = {
            name: _played(client, player, scenes[name], seed) for name, player in players.items()
        }

        summaries = [_summary(name, episode, band) for name, episode in episodes.items()]
        captions = [_in_words(name, episode, band) for name, episode in episodes.items()]
        unlike = _differences(first, others)
        if suffix == ".csv":
            _write_table(path, episodes)
        elif suffix == ".mcap":
            from robosim.ros.bag import write_bag

            (episode,) = episodes.values()
            with replacing(path) as draft:
                write_bag(draft, episode, kind.Topics(first, episode.spec))
        else:
            title = f"{first.name}, seed {seed}"
            if unlike:
                title += f"; the scenes differ in {unlike}"
            time_plot(title, episodes, captions, band).save(path)
    notes = [f"The runs' scenes differ in {unlike}; --scene gives them one."] if unlike else []
    result = {"file": str(path), **(summaries[0] if not others else {}), "runs": summaries}
    return Result(result, "\n".join([*captions, *notes, f"The record is in {path}"]))


def _check_out(path: Path, runs: int, beside: int) -> None:
    suffix = path.suffix.lower()
    if not runs or runs + beside > MOST_RUNS:
        raise BadInput(f"give at least one run, and at most {MOST_RUNS} with those beside it")
    with about(f"--out {path}"):
        if suffix not in SUFFIXES:
            raise BadInput(f"its name must end in one of {', '.join(SUFFIXES)}")
        if not path.parent.is_dir():
            raise BadInput(f"there is no folder {path.parent}")
        if suffix == ".mcap" and runs + beside > 1:
            raise BadInput("a bag holds one robot's episode; record each run by itself")
    if suffix == ".mcap" and not find_spec("rosbags"):
        raise Failure("writing a bag needs one more library: pip install rosbags")


def _band(band: Any, usual: float | None, scene: Scene) -> float | None:
    if band is not None and usual is None:
        raise BadInput(f"--band: a {scene.kind} scene has no settling time")
    if band is not None and not (isinstance(band, Real) and 0 < float(band) < math.inf):
        raise BadInput(f"--band: expected a number above 0, not {band!r}")
    return usual if band is None else float(band)


def _players(
    client: Client, runs: list[tuple[str, Any]], choice: Choice, beside: list
) -> dict[str, StoredRun]:
    """As in `eval`, a `choice` is either the run's own file or a baseline in its place."""
    players = []
    for name, run in runs:
        folder, loaded = path_of(run), run.stored if isinstance(run, Run) else None
        if is_baseline(folder, choice):
            functions = loaded.plan.functions if loaded else Functions()
            stored = baseline(client, folder, Manifest.read(folder), choice, functions)
            players.append((name or Path(stored.plan.name).name, stored))
        else:
            stored = loaded or StoredRun.open(folder, choice)
            players.append((name or folder.resolve().name, stored))
    first = players[0][1]
    for controller in beside:
        plan = make_plan(first.plan.scene, choice_of(controller))
        plan = replace(plan, functions=first.plan.functions)
        if learns(client, plan):
            raise BadInput(f"--beside {plan.name}: it must learn first; train it, and name its run")
        stored = StoredRun(first.folder, plan, Progress(plan.new_agent()))
        players.append((Path(plan.name).name, stored))
    names = [name for name, _ in players]
    return {
        name if names.count(name) == 1 else f"{name} ({number})": stored
        for number, (name, stored) in enumerate(players, 1)
    }


def _played(client: Client, run: StoredRun, scene: Scene, seed: int) -> Episode:
    with moving(client, scene, f"for one episode of {Path(run.plan.name).name}"):
        played = replay(client, run.plan.controller, run.agent(), scene, seed, LONGEST)
    views = [played.steps[0].before, *(step.after for step in played.steps)]
    return kind_named(scene.kind).Episode(
        spec=played.spec,
        observations=np.array([view.observation[0] for view in views]),
        looks=played.looks,
        states=np.array([step.before.state[0] for step in played.steps]),
        actions=np.array([step.action[0] for step in played.steps]),
        rewards=np.array([step.reward[0] for step in played.steps]),
        outcome=played.outcome,
    )


def _differences(first: Scene, others: list[Scene]) -> str:
    """Name the keys by which a comparison may be unfair."""
    harmless = {"name", "description", "controller", "train", *first.policy_keys}
    ours, theirs = data_of(first), [data_of(other) for other in others]
    keys = [key for key in ours if any(data[key] != ours[key] for data in theirs)]
    return ", ".join(key for key in keys if key not in harmless)


def _write_table(path: Path, episodes: dict[str, Episode]) -> None:
    tables = {name: list(episode.columns()) for name, episode in episodes.items()}
    headers = {tuple(name for name, _ in table) for table in tables.values()}
    if len(tables) == 1:
        (table,) = tables.values()
        write_sheet(path, headers.pop(), zip(*(values for _, values in table), strict=True))
        return
    names = list(dict.fromkeys(name for table in tables.values() for name, _ in table))
    rows = (
        [run, *(columns[name][step] if name in columns else "" for name in names)]
        for run, table in tables.items()
        for columns in [dict(table)]
        for step in columns["step"]
    )
    write_sheet(path, ["run", *names], rows)


def _summary(name: str, episode: Episode, band: float | None) -> Data:
    facts = {"name": name, "steps": len(episode.actions), "outcome": episode.outcome}
    facts["return"] = float(episode.rewards.sum())
    return facts | {measure.name: measure.value for measure in episode.measures(band)}


def _in_words(name: str, episode: Episode, band: float | None) -> str:
    spec, steps = episode.spec, len(episode.actions)
    ending = spec.outcome_in_words(episode.outcome).replace("running", "cut short")
    length = f"{steps * spec.dt:.4g} s" if spec.dt else f"{steps:,} steps"
    measures = episode.measures(band) or [Measure("return", "", episode.rewards.sum())]
    return f"{name}: {ending} ({length}); {', '.join(map(_measure_in_words, measures))}"


def _measure_in_words(measure: Measure) -> str:
    value = "never" if measure.value is None else f"{measure.value:.4g} {measure.unit}"
    return f"{measure.name.replace('_', ' ')} {value}".strip().replace(" °", "°")
