"""Tells one state of the installed code from another, which a version number does not."""

import hashlib
import importlib
import sys
from functools import cache
from pathlib import Path

from robosim.learning.importing import bundle_of

OURS = {"robosim", "robosim_controllers"}
FOR_SHOW = ("api", "cli", "views")  # parts of robosim on which no result depends


def installed_digest(controller: type) -> str:
    """Hash the source of robosim, and of any package that has a part in the controller's class."""
    homes = {it.__module__.partition(".")[0] for it in controller.__mro__ if not bundle_of(it)}
    packages = sorted(OURS | homes - sys.stdlib_module_names)
    return hashlib.sha256(b"".join(map(_digest_of, packages))).hexdigest()


@cache
def _digest_of(package: str) -> bytes:
    """It is read once in a process, as the code itself is."""
    module, digest = importlib.import_module(package), hashlib.sha256()
    files = {
        path.relative_to(folder).as_posix(): path
        for folder in getattr(module, "__path__", ())
        for path in Path(folder).rglob("[!.]*.py")
    }
    for name, path in sorted((files or {package: Path(module.__file__ or "")}).items()):
        if not (package == "robosim" and name.partition("/")[0] in FOR_SHOW):
            digest.update(repr((name, path.read_bytes().splitlines())).encode())
    return digest.digest()
