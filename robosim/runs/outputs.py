"""Files that are written where a user says, and never over the user's own work.

No mark inside a table or a picture survives as proof that nobody has edited it. So this account
remembers the digest of each file that robosim wrote, and replaces only a file that still has one.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robosim.errors import BadInput
from robosim.runs.trust import cache_folder


@contextmanager
def writing_output(path: Path, overwrite: bool) -> Iterator[None]:
    """Refuse a path that holds someone's work. Remember the file that the block writes there."""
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
