"""Writes files so that nothing is lost.

A write leaves the old file or the new one, and never a part of either. One process at a time writes
into a folder. A file that a user names is replaced only if it is still as robosim wrote it.
"""

import hashlib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from robosim.errors import BadInput, Failure
from robosim.text import check_name, printable

LOCK = ".lock"
QUIET_SECONDS, HELD_SECONDS = 2, 600  # of waiting for a file: before we say so, and in all

T = TypeVar("T")


def when_free(path: Path, change: Callable[[], T]) -> T:
    """Change a file. On Windows that must wait for whoever has it open, such as Excel."""
    began, told = time.monotonic(), False
    while True:
        try:
            return change()
        except PermissionError:
            waited = time.monotonic() - began
            if sys.platform != "win32" or not os.access(path, os.W_OK) or waited > HELD_SECONDS:
                raise
        if waited > QUIET_SECONDS and not told:
            words = f"Waiting to write {path}. Close the program that has it open.\n"
            sys.stderr.write(printable(words))
            told = True
        time.sleep(0.05)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, and then put that file in the place of `path`."""
    draft = path.with_name(f".draft-{secrets.token_hex(4)}-{path.name[-200:]}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        when_free(path, partial(draft.replace, path))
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


def write_with_folders(path: Path, content: bytes) -> None:
    """Write a whole file, and make the folders that it is in."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None
    with replacing(path) as draft:
        draft.write_bytes(content)


def cannot_write(path: Path, error: OSError) -> Failure:
    return Failure(f"cannot write {path}: {error.strerror or error}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's lock, or refuse at once. The system frees the lock of a killed process."""
    path = folder / LOCK
    with ExitStack() as stack:
        try:
            with path.open("ab") as file:
                stack.enter_context(FileLock(path, timeout=0, thread_local=False))
                # A holder removes the file as it leaves, and a lock on that one would be no lock.
                held = path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())
        except Timeout:
            held = False
        except OSError as error:
            raise cannot_write(folder, error) from None
        if not held:
            raise BadInput(f"{folder} is in use by another robosim; wait for that, or stop it")
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def is_empty(folder: Path) -> bool:
    return folder.is_dir() and all(path.name == LOCK for path in folder.iterdir())


@contextmanager
def writing_output(path: Path, overwrite: bool) -> Iterator[None]:
    """Refuse a path that holds someone's work. Remember the file that the block writes there.

    No mark inside a table or a picture could prove that nobody has edited it. So this account
    remembers the digest of each file that robosim wrote, and replaces only a file that has one.
    """
    check_name(path)
    if path.is_dir():
        raise BadInput(f"--out {path}: it is a folder; give a file's name")
    if path.exists() and not (overwrite or _is_replaceable(path)):
        raise BadInput(
            f"--out {path}: it exists already, and is not as robosim wrote it; choose another "
            "name, or add --overwrite"
        )
    yield
    with suppress(OSError):  # the only loss is that the next command needs --overwrite
        marker = _marker(path)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def _is_replaceable(path: Path) -> bool:
    try:
        return path.is_file() and (path.stat().st_size == 0 or _marker(path).exists())
    except OSError:
        return False


def _marker(path: Path) -> Path:
    with path.open("rb") as file:
        return cache_folder() / "written" / hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "robosim"
