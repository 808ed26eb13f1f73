"""`robosim.contest` ranks entrants on hidden episodes."""

import math
import os
import secrets
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from numbers import Real
from pathlib import Path
from typing import Any

from robosim import plugins
from robosim.api.arguments import Place, Settings, keys_from, path_of, reach, refuse, typed, whole
from robosim.api.console import columns, progress_bar, say
from robosim.api.joining import PROGRAM, python_entrant
from robosim.api.results import Result
from robosim.api.serving import check_page
from robosim.api.watching import PORT, open_in_browser
from robosim.arrays import Data
from robosim.checking import checked
from robosim.classroom.contest import Contest, unique
from robosim.classroom.entrants import OK, Entrant
from robosim.classroom.referee import Rules
from robosim.client.connection import Client
from robosim.client.processes import Child
from robosim.errors import BadInput, Failure
from robosim.runs.checkpoint import Manifest
from robosim.runs.writing import cache_folder, cannot_write, locked, replacing, writing_output
from robosim.shell import split_command
from robosim.text import check_name, one_line, printable
from robosim.training.catalogue import is_file
from robosim.training.plan import Budget
from robosim.views import standings
from robosim.views.live.contest import RaceStep, Standings
from robosim.world.loader import load_scene, with_keys
from robosim.world.looks import Looks, looks_of
from robosim.world.scene import Scene
from robosim.world.stored import is_run

FILES = RANKING, PAGE, FILM, OUTPUT = "ranking.csv", "report.html", "film.gif", "output.txt"
USUAL_STEPS, MOST_USUAL_STEPS = 20_000, 100_000  # where the scene gives none, and where it does
EPISODES, RACE_EPISODES = 100, 32
MOST_ENTRANTS = 500
DRAWING_SECONDS = 60  # that the stated limit allows for the film and the page


def contest(
    scene: Place | Scene,
    *entrants: Any,
    out: Place,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    settings: Settings = None,
    time_limit: float = 300,
    students: int | None = None,
    connect: str | None = None,
    keys: Place | None = None,
    watch: bool = False,
    port: int | None = None,
    browser: bool | None = None,
    overwrite: bool = False,
) -> Result:
    """Train and test entrants alike, and rank them, as `robosim contest` does.

    Entrants may also be given in a list. Their code is run, and this is no sandbox.
    """
    check_page(watch, port, browser)
    if not connect:
        refuse("they join on a running service; add --connect ADDRESS", students=students)
    if not (isinstance(time_limit, Real) and 0 < float(time_limit) < math.inf):
        raise BadInput(f"--time-limit: expected seconds above 0, not {time_limit!r}")
    field = _entrants(entrants, 0 if students is None else whole("students", students, 1, 100))
    played, steps = _scene_and_steps(typed(scene), keys_from(settings, steps=steps))
    usual = RACE_EPISODES if played.copies_together > 1 else EPISODES
    episodes = usual if episodes is None else whole("episodes", episodes, 1, 10**6)
    seed, folder = _secret_seed() if seed is None else whole("seed", seed), path_of(out)

    with ExitStack() as stack:
        access = stack.enter_context(reach(connect, keys, scene))
        with access.client.open(played) as world:
            world.reset()
            looks = looks_of(world.spec, world.scenery())
        rules = Rules(played, looks.spec, steps, episodes, seed, float(time_limit))
        _take_folder(stack, folder, overwrite)
        title, words = f"A contest on {played.name}", _in_words(rules)
        page = None
        if watch:
            port = PORT if port is None else whole("port", port, 0, 65535)
            arguments = title, words, looks.spec, looks.scenery, port
            page = stack.enter_context(Child("robosim.views.live.contest:serve_page", *arguments))
            say(f"The live view is at {(url := page.expect(str))}")
            if browser is not False:
                open_in_browser(url)
        held = Contest(
            access.address,
            path_of(keys) if keys else None,
            rules,
            field,
            (lambda heat, look: page.send(RaceStep(heat, look))) if page else None,
        )
        limit = math.ceil(held.most_seconds + DRAWING_SECONDS)
        opening = f"{words} The contest will end within {limit:,} s."
        if students:
            opening += f"\nStudents may now join at {connect}, for {time_limit:g} s."
        _hold(held, access.client, opening, page)

        rows = held.standings()
        if not rows:
            raise Failure(f"no student joined within {time_limit:g} s; raise --time-limit")
        _write(folder, held, rows, title, words, access.client, looks)
    result = {"ranking": rows, "scene": played.name, "steps": steps, "episodes": episodes}
    result |= {"seed": seed, "limit_seconds": limit, "folder": str(folder)}
    result |= {"csv": str(folder / RANKING), "page": str(folder / PAGE)}
    return Result(result, f"{_ranking_in_words(rows)}\nThe page is {folder / PAGE}")


def _entrants(given: Iterable[Any], students: int) -> list[Entrant]:
    """Name the entrants. Two files of one name are told apart by their folders."""
    found = [_entrant(source) for source in _sources(given)]
    if not 0 < len(found) + students <= MOST_ENTRANTS:
        raise BadInput(f"give from 1 to {MOST_ENTRANTS} entrants, or --students")
    counts, taken = Counter(entrant.name for entrant, _ in found), set[str]()
    places = Counter((entrant.name, folder) for entrant, folder in found)
    for entrant, folder in found:
        if folder and counts[entrant.name] > places[entrant.name, folder]:
            entrant.name = f"{folder}/{entrant.name}"
        entrant.name = unique(one_line(entrant.name, 200), taken)
        taken.add(entrant.name)
    return [entrant for entrant, _ in found] + [Entrant("") for _ in range(students)]


def _sources(given: Iterable[Any]) -> Iterator[str]:
    """Yield each entrant's text. A folder that is no run stands for the learners and runs in it."""
    for source in given:
        if isinstance(source, list | tuple):
            yield from _sources(source)
        elif not isinstance(source, str | os.PathLike) or not os.fspath(source):
            raise BadInput(f"an entrant is a file, a run, a name or {PROGRAM}…, not {source!r:.80}")
        elif str(source).startswith(PROGRAM) or source in plugins.names("controller"):
            yield str(source)
        elif (path := path_of(source)).is_dir() and not is_run(path):
            inside = [each for each in path.glob("[!.]*") if is_file(each.name) or is_run(each)]
            if not inside:
                raise BadInput(f"{path} is no run, and has neither a .py file nor a run in it")
            yield from map(str, sorted(inside))
        else:
            yield os.fspath(source)


def _entrant(source: str) -> tuple[Entrant, str]:
    """Return an entrant, and the name of the folder that it is in."""
    if source.startswith(PROGRAM):
        command = _command(source)
        files = (Path(word) for word in command if os.path.isfile(word))  # noqa: PTH113
        own = (file for file in files if not _is_interpreter(file))
        main = next(own, Path(command[0]))
        return Entrant(main.stem, command, python=False), main.absolute().parent.name
    source, path = python_entrant(source)
    command = [sys.executable, "-P", "-m", "robosim", "join", source, "--connect"]
    if not path:
        return Entrant(source, command, bundled=True), ""
    entrant = Entrant(path.name if is_run(path) else path.stem, command)
    with suppress(BadInput):  # a damaged run is named in the results
        if is_run(path):
            manifest = Manifest.read(path)
            entrant.earlier_steps = manifest.steps
            entrant.bundled = not is_file(manifest.controller)
    return entrant, path.parent.name


def _command(source: str) -> list[str]:
    try:
        command = split_command(source.removeprefix(PROGRAM))
    except ValueError as error:
        raise BadInput(f"{source}: {str(error).lower()}") from None
    if not command:
        raise BadInput(f"{PROGRAM} needs a command, as in {PROGRAM}./q_learner")
    return [os.path.expanduser(word) for word in command]


def _is_interpreter(file: Path) -> bool:
    installed = shutil.which(file.name)
    return file.name.startswith("python") or bool(installed and file.samefile(installed))


def _scene_and_steps(source: Any, keys: Data) -> tuple[Scene, int]:
    """Return the scene, and the budget: as given, or else the fewest steps that the scene asks."""
    steps = keys.pop("steps", None)
    scene = load_scene(source, keys) if isinstance(source, str) else with_keys(source, keys)
    if steps is not None:
        return scene, whole("steps", steps, 1)
    own = checked({"steps": scene.train.get("steps", USUAL_STEPS)}, Budget).fewest_steps
    most = math.inf if "steps" in keys.get("train", {}) else MOST_USUAL_STEPS
    return scene, int(min(own or USUAL_STEPS, most))


def _secret_seed() -> int:
    """Return this account's own seed, so that a contest repeats, but no student can rehearse it."""
    path, seed = cache_folder() / "contest-seed", secrets.randbits(53)
    with suppress(OSError, ValueError):
        return int(path.read_text("utf-8"))
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(str(seed), "utf-8")
    return seed


def _take_folder(stack: ExitStack, folder: Path, overwrite: bool) -> None:
    """Refuse now a folder that the results could not be written to."""
    check_name(folder)
    if folder.is_file():
        raise BadInput(f"--out {folder}: it is a file; give a folder's name")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from None
    stack.enter_context(locked(folder))
    if (folder / RANKING).exists() and not overwrite:  # a class's contest cannot be held again
        raise BadInput(
            f"--out {folder}: it has a ranking already; choose another name, or add --overwrite"
        )
    for name in FILES:
        stack.enter_context(writing_output(folder / name, overwrite))


def _hold(held: Contest, client: Client, opening: str, page: Child | None) -> None:
    """Run a contest, and show how it is going."""
    told: set[Entrant] = set()
    leader = None

    def tick() -> None:
        nonlocal leader
        named = [entrant for entrant in held.entrants if entrant.name]
        for entrant in named:
            if entrant.over and entrant.status != OK and entrant not in told:
                told.add(entrant)
                say(f"{entrant.name} {entrant.status}: {entrant.reason}")
        counts = Counter(entrant.status if entrant.name else "to join" for entrant in held.entrants)
        words = ", ".join(f"{count} {status}" for status, count in counts.items())
        if update:
            update(sum(_share_done(each, held.rules) for each in named) / len(held.entrants), words)
        if page:
            rows = held.standings()
            best = next((row for row in rows if row["status"] == OK), None)
            if best and best["name"] != leader and not held.rules.race:
                leader = best["name"]
                page.send(held.replay(client, best))
            page.send(Standings(rows, held.colours() if held.rules.race else {}, words))

    with progress_bar(f"Contest on {held.rules.scene.name}") as update:
        held.run(lambda: say(opening), tick)


def _share_done(entrant: Entrant, rules: Rules) -> float:
    if entrant.over:
        return 1.0
    return (entrant.steps / rules.steps + min(1, len(entrant.results) / rules.episodes)) / 2


def _write(
    folder: Path,
    held: Contest,
    rows: list[Data],
    title: str,
    words: str,
    client: Client,
    looks: Looks,
) -> None:
    standings.write_ranking(folder / RANKING, rows)
    said = (f"==== {each.name} ====\n{each.output}\n" for each in held.entrants if each.command)
    with replacing(folder / OUTPUT) as draft:
        draft.write_text(printable("".join(said).replace("\r\n", "\n")), "utf-8")
    if held.rules.race:
        clips = [held.first_heat] if len(held.first_heat.looks) > 1 else []
        caption = "The first heat. Only each robot's first trip in it is scored."
    else:
        best = [row for row in rows if row["status"] == OK][: standings.MOST_FILMED]
        clips = [held.replay(client, row) for row in best]
        caption = "The first test episode, as the best entrants played it."
    if clips:
        standings.write_clips(folder / FILM, looks, clips)
    else:
        (folder / FILM).unlink(missing_ok=True)  # an earlier contest's
    table = standings.table(rows, held.colours() if held.rules.race else {})
    standings.write_page(
        folder / PAGE, title, words, table, folder / FILM if clips else None, caption
    )


def _in_words(rules: Rules) -> str:
    test = f"plays the same {rules.episodes:,} hidden episodes"
    if rules.race:
        test = f"races the others in one arena, on the same {rules.episodes:,} hidden trips or more"
    return (
        f"Each entrant may train for {rules.steps:,} steps, and then {test}. "
        f"It has {rules.time_limit:g} s."
    )


def _ranking_in_words(rows: list[Data]) -> str:
    lines = []
    for row in rows:
        words = standings.remark(row)
        if row["rank"]:
            figures = f"mean return {row['mean_return']:z.4g}"
            if interval := row["success_interval"]:
                low, high = interval
                figures = f"{row['success_rate']:4.0%} success ({low:.0%} to {high:.0%}), {figures}"
            words = f"{figures}; {words}"
        lines.append((f"{row['rank'] or '-':>2}  {one_line(row['name'], 40)}", words))
    return columns(lines)
