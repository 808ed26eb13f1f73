"""Runs a study, and sums it up."""

import inspect
import math
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robosim.api.arguments import Place, path_of, refuse, typed, whole
from robosim.api.console import Interrupted, on_stop, progress_bar, say
from robosim.api.results import Result
from robosim.arrays import Data
from robosim.client.codec import plain
from robosim.cores import cores
from robosim.errors import BadInput, about
from robosim.studies.answers import Comparison, answers
from robosim.studies.batches import Arrays, batches_of
from robosim.studies.cases import Case, Study, cases_of, find_study, read_study, study_from
from robosim.studies.findings import Runs, gather, judge
from robosim.studies.folder import StudyFolder, write_sheets
from robosim.studies.workers import run_locally, run_on_cluster
from robosim.training.catalogue import choice_of, find_controller


def study(
    source: Place | Mapping[str, Any],
    out: Place | None = None,
    *,
    seeds: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """Compare controllers over many runs, and write one report, as `robosim study` does.

    `source` is a bundled study, a file, or a dictionary of a file's keys. Call it again to resume.

    Workers are other processes, so a class among the `controllers` must come from a file in which
    it is the only controller.
    """
    if cluster:
        refuse("the workers of a --cluster are started by Dask", workers=workers)
    workers = None if workers is None else whole("workers", workers, 1)
    path = None if isinstance(source, Mapping) else find_study(str(source))
    subject = source if path else "study"
    with about(subject):
        design = read_study(path) if path else _given_in_python(plain(source))
        if seeds is not None:
            design = replace(design, seeds=whole("seeds", seeds, 1, 100_000))
        cases = cases_of(design, path.parent if path else Path())
    with StudyFolder(design, path_of(out) if out else None) as folder:
        try:
            with on_stop(_interrupt):
                done, reused = run_all(design, cases, folder, cluster, workers)
        except KeyboardInterrupt:
            say(f"Stopped. Finished runs are kept in {folder.path}; the same command goes on.")
            raise Interrupted(folder.path) from None
        with about(subject):
            result, words = conclude(design, done, folder.path)
    return Result(result | {"reused": reused}, words)


def _interrupt() -> None:
    raise KeyboardInterrupt


def _given_in_python(keys: Data) -> Study:
    """A person has written these keys, and may have put classes among them."""
    if isinstance(entries := keys.get("controllers"), list):
        keys["controllers"] = [*map(_findable, entries)]
    design = study_from(keys)
    for entry in design.scenes:
        typed(entry if isinstance(entry, str) else entry.scene)
    return design


def _findable(controller: Any) -> Any:
    """Give a controller as the name or the file by which a worker, in another process, finds it."""
    if isinstance(controller, dict):
        return controller | {"controller": _findable(controller.get("controller"))}
    if not isinstance(choice := choice_of(controller), type):
        return choice
    if choice.__module__ != "__main__" and choice.__name__ == choice.__qualname__:
        with suppress(BadInput, OSError, TypeError):
            if find_controller(file := inspect.getfile(choice)).__name__ == choice.__name__:
                return file
    raise BadInput(
        f"the class {choice.__name__} cannot reach the workers, which are other processes. Put it "
        "in a .py file as its only controller, and give that file, or import the class from there"
    )


def run_all(
    study: Study, cases: list[Case], folder: StudyFolder, cluster: str | None, workers: int | None
) -> tuple[list[Runs], int]:
    """Return every case's runs, and how many of them the folder already had."""
    batches = {case: batches_of(study, case) for case in cases}
    distinct = {work.key: work for works in batches.values() for work in works}
    results: dict[str, Arrays | str] = {
        key: arrays for key, work in distinct.items() if (arrays := folder.load(work))
    }
    waiting = [work for key, work in distinct.items() if key not in results]
    total = sum(work.learners for work in distinct.values())
    finished = reused = total - sum(work.learners for work in waiting)
    say(f"{study.name}: {total:,} runs" + (f", of which {reused:,} are done" if reused else ""))

    if cluster and waiting:
        arrivals = run_on_cluster(waiting, cluster, say)
    else:
        arrivals = run_locally(waiting, workers or cores())
    with progress_bar(study.name) as update, closing(arrivals):
        tell = update or (lambda _, state: say(state))
        if update:
            update(finished / total, "")
        for work, result in arrivals:
            results[work.key] = result
            if not isinstance(result, str):
                folder.save(work, result)
            finished += work.learners
            tell(finished / total, f"{finished:,} of {total:,} runs")
    done = {case: [(work, results[work.key]) for work in batches[case]] for case in cases}
    return [gather(study, case, done[case]) for case in cases], reused


def conclude(study: Study, cases: list[Runs], folder: Path) -> tuple[Data, str]:
    """Write the sheets and the report. Return the result as data, and in words."""
    from robosim.views.study_report import engines_in, failures, write_page

    findings = judge(study, cases)
    write_sheets(folder, findings)
    page = write_page(folder, findings, said := answers(findings))
    for line in failures(findings):
        say(f"robosim: {line}")
    result = {
        "report": str(page),
        "runs": sum(len(runs.seeds) + len(runs.failures) for runs in cases),
        "failed": sum(len(runs.failures) for runs in cases),
        "folder": str(folder),
        "cases": [_summary(runs) for runs in cases if runs.seeds],
    }
    words = [part for each in said[:2] for part in (each.heading, *map(_in_text, each.tables))]
    return result, "\n\n".join([*words, *engines_in(findings), f"The report is in {page}"])


def _summary(runs: Runs) -> Data:
    """JSON has no infinity, so a figure that is missing or never reached is null."""
    values = {figure: runs.estimate(figure).value for figure in runs.figures}
    finite = {figure: value if math.isfinite(value) else None for figure, value in values.items()}
    case = runs.case
    return {"problem": case.problem, "contender": case.label, **case.engines, **finite}


def _in_text(table: Comparison) -> str:
    rows = [table.columns, *([cell.text for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in rows
    ]
    return "\n".join([table.title, *lines, table.verdict]).rstrip()
