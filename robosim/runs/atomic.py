"""Writes that leave the old file or the new one, and never a part of either."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robosim.errors import Failure


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, and then put that file in the place of `path`."""
    draft = path.with_name(f".draft-{path.name}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        if draft.exists():
            draft.unlink()


def cannot_write(path: Path, error: OSError) -> Failure:
    return Failure(f"cannot write {path}: {error.strerror or error}")
