"""One process at a time writes into a folder. The system frees the lock of one that is killed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from robosim.errors import BadInput
from robosim.runs.atomic import cannot_write

LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's lock, or refuse at once."""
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
