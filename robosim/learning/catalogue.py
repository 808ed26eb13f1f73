"""Finds controllers: installed ones by their entry points, and a user's own in a file."""

import importlib.util
import inspect
import sys
import traceback
from importlib.metadata import entry_points
from pathlib import Path

from robosim.errors import BadInput, unknown
from robosim.learning.controller import Controller


def installed() -> dict[str, type[Controller]]:
    return {point.name: point.load() for point in entry_points(group="robosim.controllers")}


def installed_ancestors(kind: type[Controller]) -> list[str]:
    """Return the names of the installed controllers that a class extends, the nearest last."""
    names = {point.value: point.name for point in entry_points(group="robosim.controllers")}
    homes = [f"{base.__module__}:{base.__qualname__}" for base in reversed(kind.__mro__)]
    return [names[home] for home in homes if home in names]


def is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def find_controller(name: str) -> type[Controller]:
    if is_file(name):
        return _from_file(Path(name).expanduser())
    points = entry_points(group="robosim.controllers")
    if name not in points.names:
        raise unknown("controller", name, points.names)
    return points[name].load()


def _from_file(path: Path) -> type[Controller]:
    if not path.is_file():
        raise BadInput(f"{path}: there is no such file")
    spec = importlib.util.spec_from_file_location(f"robosim_user_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # it may import the files beside it
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise BadInput(in_users_code(error) or f"{path}: {error!r}") from None
    found = [
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Controller) and member.__module__ == spec.name
    ]
    leaves = [it for it in found if not any(it in other.__mro__[1:] for other in found)]
    if len(leaves) != 1:
        raise BadInput(f"{path}: define one subclass of robosim.Controller; it has {len(leaves)}")
    if inspect.isabstract(leaves[0]):
        raise BadInput(f"{path}: {leaves[0].__name__} needs a method act(self, view)")
    return leaves[0]


def in_users_code(error: BaseException) -> str | None:
    """Describe an error by the last line of a user's controller file that it passed through."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("robosim_user_")
    ]
    return f"{places[-1]}: {type(error).__name__}: {error}" if places else None
