"""A user's controller as bytes: its file, and the modules beside it that it imports.

A bundle is run from its bytes, as a package of its own. Nothing is looked up on disk, so no
bytecode or stray file can stand in for the code, and two controllers can each have a `helper`.
"""

import ast
import builtins
import hashlib
import importlib
import importlib.util
import itertools
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.metadata import packages_distributions
from importlib.util import module_from_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import msgspec

from robosim.errors import BadInput

# Where a run folder keeps its copy.
COPY, HELPERS = "controller.py", "helpers"


@dataclass(frozen=True)
class Bundle:
    """A controller's files. Each is read once, so what is checked is what is run and kept."""

    main: bytes
    helpers: dict[str, bytes]  # by path, such as "rules/__init__.py"
    file: Path = field(compare=False)  # what messages call the main file

    @classmethod
    def read(cls, file: Path) -> "Bundle":
        if not file.is_file():
            raise BadInput(f"{file}: there is no such file")
        folder, main = helpers_folder(file), _bytes_of(file)
        helpers: dict[str, bytes] = {}
        wanted = list(_imports(main, ()))
        while wanted:
            for path in _files_of(wanted.pop(), folder):
                if (name := path.relative_to(folder).as_posix()) not in helpers:
                    helpers[name] = _bytes_of(path)
                    wanted += _imports(helpers[name], Path(name).parent.parts)
        return cls(main, dict(sorted(helpers.items())), file)

    @property
    def digest(self) -> str:
        parts = [self.main]
        if self.helpers:
            parts.append(msgspec.msgpack.encode(self.helpers, order="sorted"))
        return "-".join(hashlib.sha256(part).hexdigest() for part in parts)

    def copies(self) -> dict[str, bytes]:
        """Return the files by their paths in a run folder."""
        helpers = {f"{HELPERS}/{name}": source for name, source in self.helpers.items()}
        return {COPY: self.main} | helpers


def is_copy(file: Path) -> bool:
    return file.name == COPY and (file.parent / "run.json").is_file()


def helpers_folder(file: Path) -> Path:
    return file.parent / HELPERS if is_copy(file) else file.resolve().parent


def _imports(source: bytes, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield every dotted name that may be a module, wherever in the file it is imported."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # it will say so when it is run
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            yield from ((*base, alias.name) for alias in node.names)


def _files_of(name: tuple[str, ...], folder: Path) -> Iterator[Path]:
    """Yield the files in a folder that importing a dotted name would run."""
    beside = (folder / name[0]).exists() or (folder / f"{name[0]}.py").exists()
    if not beside or _is_installed(name[0], folder):
        return
    for part in name:
        if part == "*":
            yield from [*folder.glob("*.py"), *folder.glob("*/__init__.py")]
        elif (folder / part / "__init__.py").is_file():
            yield folder / part / "__init__.py"
        elif (folder / f"{part}.py").is_file():
            yield folder / f"{part}.py"
            return
        folder /= part


def _is_installed(name: str, folder: Path) -> bool:
    """A file beside a controller never takes the place of a library."""
    if name in ("robosim", "robosim_controllers", "__main__", *sys.stdlib_module_names):
        return True
    if name not in _libraries():  # it may well be on sys.path, as another controller's helper
        return False
    spec = importlib.util.find_spec(name)
    if spec is None:
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    own = (folder / name).resolve(), (folder / f"{name}.py").resolve()  # an editable install
    return not any(Path(place).resolve() in own for place in places)


@cache
def _libraries() -> set[str]:
    return set(packages_distributions())


def _bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: cannot read it: {error.strerror}") from None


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
