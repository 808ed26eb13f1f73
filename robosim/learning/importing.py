"""Runs a bundle from its bytes, as a package of its own.

Nothing is looked up on disk, so no bytecode or stray file can stand in for the code, and two
controllers can each have a module called `helper`.
"""

import builtins
import importlib
import itertools
import re
import sys
import traceback
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from robosim.learning.bundle import COPY, HELPERS, Bundle, helpers_folder, is_copy

MAIN = "__controller__"
_numbers = itertools.count(1)


def run_bundle(bundle: Bundle, scratch: Path | None = None) -> ModuleType:
    """Return the main module.

    Code may look beside its `__file__`, as numba does for its cache. So a bundle that is not at
    home is written out there: in `scratch`, or for a run folder's copy in a temporary folder.
    """
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    loader = _BundleLoader(bundle, scratch)
    sys.modules[loader.root] = module_from_spec(ModuleSpec(loader.root, loader, is_package=True))
    return importlib.import_module(f"{loader.root}.{MAIN}")


def bundle_of(kind: type) -> Bundle | None:
    """Return the code that a class was made from, if it is a user's file."""
    loader = _loader_of(kind.__module__)
    return loader.bundle if loader else None


def in_users_code(error: BaseException) -> str | None:
    """Describe an error by the last line of a user's controller that it passed through."""
    places = [
        f"{frame.f_globals['__spec__'].origin}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if isinstance(frame.f_globals.get("__loader__"), _BundleLoader)
    ]
    words = re.sub(r"robosim_user_\d+\.", "", str(error))
    return f"{places[-1]}: {type(error).__name__}: {words}" if places else None


class _BundleLoader(Loader):
    def __init__(self, bundle: Bundle, scratch: Path | None) -> None:
        self.bundle, self.root = bundle, f"robosim_user_{next(_numbers)}"
        if scratch is None and is_copy(bundle.file):
            self._temporary = TemporaryDirectory(prefix="robosim-")  # it lasts as the modules do
            scratch = Path(self._temporary.name)
        self._scratch = scratch
        self._folder = (
            Path() if scratch and not is_copy(bundle.file) else helpers_folder(bundle.file)
        )
        self._tops = {name.partition("/")[0].removesuffix(".py") for name in bundle.helpers}
        self._builtins = {**vars(builtins), "__import__": self._import}

    def spec_of(self, name: str) -> ModuleSpec | None:
        path = name.partition(".")[2].replace(".", "/")
        if path == MAIN:
            return ModuleSpec(name, self, origin=str(self.bundle.file), loader_state=COPY)
        for file, package in ((f"{path}/__init__.py", True), (f"{path}.py", False)):
            if file in self.bundle.helpers:
                origin, copy = str(self._folder / file), f"{HELPERS}/{file}"
                return ModuleSpec(name, self, origin=origin, loader_state=copy, is_package=package)
        if any(file.startswith(f"{path}/") for file in self.bundle.helpers):
            return ModuleSpec(name, self, is_package=True)  # a folder with no __init__.py
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        if not (spec and spec.origin):
            return
        source, file = self.bundle.copies()[spec.loader_state], Path(spec.origin).absolute()
        if self._scratch:
            file = self._scratch / spec.loader_state
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source)
        vars(module).update(__file__=str(file), __builtins__=self._builtins)
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """The bundle's `import` statement, for which `helper` means the bundle's own."""
        top = name.partition(".")[0]
        if level or top not in self._tops:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.root}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.root}.{top}"]


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader = _loader_of(name) if name.startswith("robosim_user_") else None
        return loader.spec_of(name) if loader else None


def _loader_of(module: str) -> _BundleLoader | None:
    loader = getattr(sys.modules.get(module.partition(".")[0]), "__loader__", None)
    return loader if isinstance(loader, _BundleLoader) else None
