"""Runs a study and sums it up, on behalf of the command."""

import math
from contextlib import closing
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from robosim.arrays import Data
from robosim.cli.output import say
from robosim.studies.answers import answers
from robosim.studies.batches import batches_of
from robosim.studies.cases import Case
from robosim.studies.findings import Runs, gather, judge
from robosim.studies.folder import StudyFolder
from robosim.studies.running import Result
from robosim.studies.schema import Study
from robosim.studies.sheets import write_sheets
from robosim.studies.wording import Table
from robosim.studies.workers import cores, run_locally, run_on_cluster


def run_all(
    study: Study, cases: list[Case], folder: StudyFolder, cluster: str | None, workers: int | None
) -> tuple[list[Runs], int]:
    """Return every case's runs, and how many of them the folder already had."""
    batches = {case: batches_of(study, case) for case in cases}
    distinct = {work.key: work for works in batches.values() for work in works}
    results: dict[str, Result] = {
        key: arrays for key, work in distinct.items() if (arrays := folder.load(work))
    }
    waiting = [work for key, work in distinct.items() if key not in results]
    total = sum(work.learners for work in distinct.values())
    finished = reused = total - sum(work.learners for work in waiting)
    say(f"{study.name}: {total:,} runs" + (f", of which {reused:,} are done" if reused else ""))

    console = Console(stderr=True)
    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    bar = bars.Progress(
        *columns, console=console, refresh_per_second=2, disable=not console.is_terminal
    )
    task = bar.add_task("", total=total, completed=reused)
    if cluster and waiting:
        arrivals = run_on_cluster(waiting, cluster, say)
    else:
        arrivals = run_locally(waiting, workers or cores())
    with bar, closing(arrivals):
        for work, result in arrivals:
            results[work.key] = result
            if not isinstance(result, str):
                folder.save(work, result)
            bar.update(task, completed=(finished := finished + work.learners))
            if bar.disable:
                say(f"{finished:,} of {total:,} runs")
    done = [gather(study, case, [(it, results[it.key]) for it in batches[case]]) for case in cases]
    return done, reused


def conclude(study: Study, cases: list[Runs], folder: Path) -> tuple[Data, str]:
    """Write the sheets and the report. Return the result as data, and in words."""
    from robosim.views.study_page import failures, write_page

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
    words = [part for it in said[:2] for part in (it.heading, *map(_in_text, it.tables))]
    return result, "\n\n".join([*words, f"The report is in {page}"])


def _summary(runs: Runs) -> Data:
    """JSON has no infinity, so a figure that is missing or never reached is null."""
    values = {figure: runs.estimate(figure).value for figure in runs.figures}
    finite = {figure: it if math.isfinite(it) else None for figure, it in values.items()}
    return {"problem": runs.case.problem, "contender": runs.case.label, **finite}


def _in_text(table: Table) -> str:
    rows = [table.columns, *([cell.text for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in rows
    ]
    return "\n".join([table.title, *lines, table.verdict]).rstrip()
