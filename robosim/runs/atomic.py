"""Writes that leave the old file or the new one, and never a part of either."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robosim.errors import Failure


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, and then put that file in the place of `path`."""
    draft = path.with_name(f".draft-{secrets.token_hex(4)}-{path.name[-200:]}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_drafts(folder: Path, names: Iterable[str]) -> None:
    """Clear away what a killed process left. Only the holder of the folder's lock may do this."""
    for name in names:
        for draft in folder.glob(f".draft-*{name}"):
            with suppress(OSError):
                draft.unlink()


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill and move, so that no folder is ever seen half made."""
    draft = parent / f".draft-{secrets.token_hex(6)}"
    try:
        draft.mkdir(parents=True)
        yield draft
    except OSError as error:
        raise cannot_write(parent, error) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def move_to_first_free(draft: Path, names: Iterable[Path]) -> Path:
    for name in names:
        try:
            if not name.exists():
                return draft.rename(name)
        except OSError:
            if not name.exists():  # otherwise another process has just taken it
                raise
    raise Failure(f"{name} has just been made by another process")


def cannot_write(path: Path, error: OSError) -> Failure:
    return Failure(f"cannot write {path}: {error.strerror or error}")
