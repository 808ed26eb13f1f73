"""Finds controllers: installed ones by their entry points, and a user's own in a file."""

import inspect
import os
from os.path import expanduser
from pathlib import Path
from typing import Any

from robosim import plugins
from robosim.errors import BadInput, about
from robosim.learning.controller import Controller
from robosim.learning.learner import Learner, controller_for
from robosim.training.bundle import Bundle, in_users_code, run_bundle
from robosim.training.watchdog import Halted, watched

Choice = str | type[Controller] | None  # a name, a file, a class, or the scene's own


def is_class(name: str) -> bool:
    """Tell whether a run's controller was given as a class, so that its name cannot find it."""
    return not is_file(name) and name not in plugins.names("controller")


def choice_of(given: Any) -> Choice:
    """Check a controller that was given in Python. A class that has a name goes by that."""
    if given is None or isinstance(given, str | os.PathLike):
        return os.fspath(given) if given else None
    if not (isinstance(given, type) and issubclass(given, Controller | Learner)):
        raise BadInput(
            f"controller: give a name, a file or a subclass of robosim.Controller or "
            f"robosim.Learner, not {given!r}"
        )
    return _installed_name(kind := _as_controller(given)) or kind


def _as_controller(kind: type[Controller] | type[Learner]) -> type[Controller]:
    if issubclass(kind, Learner):
        return controller_for(kind)
    if inspect.isabstract(kind):
        raise BadInput(f"{kind.__name__} needs a method act(self, view)")
    return kind


def name_of(choice: Choice) -> str | None:
    if isinstance(choice, type):
        name = choice.__name__
        return name if is_class(name) else f"{name}-class"  # never an installed controller's
    return choice


def sections_of(name: str, kind: type[Controller]) -> list[str]:
    """Return a controller's tables in `[train]`. A user's starts from those that it extends."""
    if name in plugins.names("controller"):
        return [name]
    return [*filter(None, map(_installed_name, reversed(kind.__mro__))), Path(name).stem]


def _installed_name(kind: type) -> str | None:
    names = {point.value: point.name for point in plugins.installed()["controller"]}
    return names.get(f"{kind.__module__}:{kind.__qualname__}")


def is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def find_controller(name: str) -> type[Controller]:
    if is_file(name):
        return controller_in(Bundle.read(Path(expanduser(name))))
    # Unlike Path.is_file, this does not raise for a name that is too long.
    if name not in plugins.names("controller") and os.path.isfile(f"{name}.py"):  # noqa: PTH113
        raise BadInput(f"unknown controller {name!r}; for your own file, give {name}.py")
    return plugins.load("controller", name, Controller)


def controller_in(bundle: Bundle, scratch: Path | None = None) -> type[Controller]:
    """Run a user's code, and return the controller that its main file defines."""
    path = bundle.file
    try:
        with watched():
            module = run_bundle(bundle, scratch)
    except Halted as error:
        raise BadInput(str(error)) from None
    except Exception as error:
        raise BadInput(in_users_code(error) or f"{path}: {type(error).__name__}: {error}") from None
    found = {
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if member.__module__ == module.__name__ and issubclass(member, Controller | Learner)
    }
    leaves = [kind for kind in found if not any(kind in other.__mro__[1:] for other in found)]
    if len(leaves) != 1:
        raise BadInput(
            f"{path}: define one subclass of robosim.Controller or robosim.Learner; it has "
            f"{len(leaves)}"
        )
    with about(path):
        return _as_controller(leaves[0])
