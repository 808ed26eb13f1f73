"""A user's controller as bytes: its file, and the modules beside it that it imports."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import msgspec

from robosim.errors import BadInput

# Where a run folder keeps its copy.
COPY, HELPERS = "controller.py", "helpers"


@dataclass(frozen=True)
class Bundle:
    """Each file is read once, so the bytes that are checked are those that are run and kept."""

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
        parts = [self.main, msgspec.msgpack.encode(self.helpers, order="sorted")]
        return "-".join(hashlib.sha256(it).hexdigest() for it in parts[: 1 + bool(self.helpers)])

    def copies(self) -> dict[str, bytes]:
        """Return the files by their paths in a run folder."""
        return {COPY: self.main} | {f"{HELPERS}/{name}": it for name, it in self.helpers.items()}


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
    if not any(it.exists() for it in (folder / name[0], folder / f"{name[0]}.py")):
        return
    if _is_installed(name[0], folder):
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
