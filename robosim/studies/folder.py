"""A study's folder: its finished batches, and its CSV files."""

import csv
import json
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.runs.folder import RUNS
from robosim.runs.writing import cannot_write, is_empty, locked, remove_drafts, replacing
from robosim.studies.batches import Arrays, Work
from robosim.studies.cases import Study, shown
from robosim.studies.findings import Findings, Runs, is_median
from robosim.text import check_name, printable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class StudyFolder:
    """Keeps each finished batch in a file named after its work, which is how a study resumes."""

    def __init__(self, study: Study, path: Path | None) -> None:
        """Take a new or empty folder, or one that this study has used before, until closed."""
        self.path = path or RUNS / ("study-" + re.sub(r"[^\w-]+", "-", study.name)[:60])
        check_name(self.path)
        try:
            with ExitStack() as lock:
                self._require_ours(study)
                self.path.mkdir(parents=True, exist_ok=True)
                lock.enter_context(locked(self.path))
                self._require_ours(study)  # another process may have come and gone
                with replacing(self.path / "study.json") as draft:
                    draft.write_bytes(msgspec.json.format(msgspec.json.encode(study)))
                (self.path / "batches").mkdir(exist_ok=True)
                remove_drafts(self.path / "batches", [".npz"])
                self._lock = lock.pop_all()
        except OSError as error:
            raise cannot_write(self.path, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def load(self, work: Work) -> Arrays | None:
        """Return a batch's results, unless they are missing or damaged."""
        try:
            with self._file(work).open("rb") as file:
                return dict(np.load(file))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, work: Work, arrays: Arrays) -> None:
        with replacing(self._file(work)) as draft:
            np.savez_compressed(draft, **arrays)  # type: ignore[arg-type]

    def _file(self, work: Work) -> Path:
        return self.path / "batches" / f"{work.key}.npz"

    def _require_ours(self, study: Study) -> None:
        if self.path.exists() and not is_empty(self.path) and self._owner() != study.name:
            raise BadInput(
                f"{self.path} holds something other than the study '{study.name}'; "
                "give --out a new folder"
            )

    def _owner(self) -> str | None:
        try:
            return json.loads((self.path / "study.json").read_bytes())["name"]
        except (OSError, ValueError, LookupError, TypeError):
            return None


def write_sheets(folder: Path, findings: Findings) -> None:
    """Write a row for each run, for each point of a run, and for each estimate.

    Every row begins with its case. A cost is `inf` if the run never got there.
    """
    cases = findings.cases
    names = _union(map(_identity, cases))
    figures, curves = _union(runs.figures for runs in cases), _union(runs.curves for runs in cases)

    def write(file: str, columns: list[str], rows_of: Callable[[Runs], Iterable[list]]) -> None:
        starts = {runs: [_identity(runs).get(name, "") for name in names] for runs in cases}
        rows = ([*start, *row] for runs, start in starts.items() for row in rows_of(runs))
        write_sheet(folder / file, [*names, *columns], rows)

    write("runs.csv", ["seed", "failure", *figures], lambda runs: _run_rows(runs, figures))
    write("curves.csv", ["seed", "point", *curves], lambda runs: _point_rows(runs, curves))
    write("summary.csv", ["figure", "statistic", "value", "low", "high", "runs"], _summary_rows)


def write_sheet(path: Path, header: Iterable[str], rows: Iterable[Iterable]) -> None:
    """Write a CSV file in which text stays text."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _identity(runs: Runs) -> Data:
    """A varied budget gets another name, since `steps` and `episodes` are what a run took."""
    case = runs.case
    varied = {
        f"budget_{key}" if key in ("steps", "episodes") else key: value
        for key, value in (case.world | case.setting).items()
    }
    names = {"scene": case.scene, "contender": case.contender, "size": runs.size or ""}
    return {**names, "controller": Path(case.plan.name).name, **case.engines, **varied}


def _run_rows(runs: Runs, figures: list[str]) -> Iterator[list]:
    for row, seed in enumerate(runs.seeds):
        values = (runs.figures[name][row] if name in runs.figures else "" for name in figures)
        yield [seed, "", *values]
    for seed, failure in runs.failures.items():
        yield [seed, failure, *[""] * len(figures)]


def _point_rows(runs: Runs, curves: list[str]) -> Iterator[list]:
    columns = (runs.curve(name).tolist() for name in curves)
    for seed, *rows in zip(runs.seeds, *columns, strict=True):
        for point, values in enumerate(zip(*rows, strict=True), 1):
            yield [seed, point, *values]


def _summary_rows(runs: Runs) -> Iterator[list]:
    for figure in runs.figures:
        estimate, statistic = runs.estimate(figure), "median" if is_median(figure) else "mean"
        yield [figure, statistic, estimate.value, *estimate.interval, estimate.runs]


def _union(tables: Iterable[Data]) -> list[str]:
    return list(dict.fromkeys(key for table in tables for key in table))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    text = printable(shown(value))
    # A spreadsheet would run text that looks like a formula.
    return f"'{text}" if isinstance(value, str) and text.startswith(FORMULA_STARTS) else text
