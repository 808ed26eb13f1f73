"""Finds what installed packages add to robosim. The bundled parts are found in the same way."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pkgutil import resolve_name
from typing import Any

from robosim.errors import BadInput, Failure, unknown

GROUPS = ("controller", "kind", "robot", "sensor", "task", "feature")


@cache
def installed() -> dict[str, EntryPoints]:
    """Return the entry points of each group, such as those of `robosim.kinds` under "kind"."""
    everything = entry_points()
    return {what: everything.select(group=f"robosim.{what}s") for what in GROUPS}


def names(what: str) -> list[str]:
    return sorted(installed()[what].names)


def absent(what: str, name: str, others: Iterable[str] = ()) -> BadInput:
    """Return the error for a name that is a slip of the hand, or a part from another machine."""
    slip = unknown(what, name, [*names(what), *others])
    return BadInput(f"{slip} (a plug-in's {what} needs its package installed here)")


@cache
def load(what: str, name: str, base: type | None = None) -> Any:
    """Return an installed part by its name, which is all of it that ever crosses the wire."""
    if name not in names(what):
        raise absent(what, name)
    point = installed()[what][name]
    try:
        part = point.load()
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise Failure(f"cannot load {name} from {point.value}: {cause}") from error
    if base and not (isinstance(part, type) and issubclass(part, base)):
        raise Failure(f"cannot load {name}: {point.value} is not a robosim.{base.__name__}")
    return part


def working(what: str, base: type) -> Iterator[tuple[str, Any]]:
    """Yield the parts that load, so that a broken package stops only those who name it."""
    for name in names(what):
        with suppress(Failure):
            yield name, load(what, name, base)


def lazy(name: str) -> Any:
    """Stand for `module:name`, which is imported when it is called or read from a class."""
    return _Lazy(name)


class _Lazy:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> Any:
        return resolve_name(self._name)

    def __call__(self, *arguments: Any) -> Any:
        return resolve_name(self._name)(*arguments)
