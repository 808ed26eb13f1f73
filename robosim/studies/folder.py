"""A study's folder. Each finished batch is a file named after its work, which is how it resumes."""

import json
import re
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from robosim.errors import BadInput
from robosim.runs.atomic import cannot_write, remove_drafts, replacing
from robosim.runs.folder import RUNS
from robosim.runs.lock import is_empty, locked
from robosim.studies.batches import Work
from robosim.studies.running import Arrays
from robosim.studies.schema import Study


class StudyFolder:
    def __init__(self, study: Study, path: Path | None) -> None:
        """Take a new or empty folder, or one that this study has used before, until closed."""
        self.path = path or RUNS / ("study-" + re.sub(r"[^\w-]+", "-", study.name)[:60])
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
