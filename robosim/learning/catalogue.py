"""Finds controllers: installed ones by their entry points, and a user's own in a file."""

import inspect
from pathlib import Path

from robosim import plugins
from robosim.errors import BadInput
from robosim.learning.bundle import Bundle
from robosim.learning.controller import Controller
from robosim.learning.importing import in_users_code, run_bundle


def installed_ancestors(kind: type[Controller]) -> list[str]:
    """Return the names of the installed controllers that a class extends, the nearest last."""
    names = {point.value: point.name for point in plugins.installed()["controller"]}
    homes = [f"{base.__module__}:{base.__qualname__}" for base in reversed(kind.__mro__)]
    return [names[home] for home in homes if home in names]


def is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def find_controller(name: str) -> type[Controller]:
    if is_file(name):
        return controller_in(Bundle.read(Path(name).expanduser()))
    return plugins.load("controller", name, Controller)


def controller_in(bundle: Bundle, scratch: Path | None = None) -> type[Controller]:
    """Run a user's code, and return the controller that its main file defines."""
    path = bundle.file
    try:
        module = run_bundle(bundle, scratch)
    except (Exception, SystemExit) as error:
        raise BadInput(in_users_code(error) or f"{path}: {type(error).__name__}: {error}") from None
    found = {
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if member.__module__ == module.__name__ and issubclass(member, Controller)
    }
    leaves = [it for it in found if not any(it in other.__mro__[1:] for other in found)]
    if len(leaves) != 1:
        raise BadInput(f"{path}: define one subclass of robosim.Controller; it has {len(leaves)}")
    if inspect.isabstract(leaves[0]):
        raise BadInput(f"{path}: {leaves[0].__name__} needs a method act(self, view)")
    return leaves[0]
