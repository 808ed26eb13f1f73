"""Gives the values of `$(arg …)`, `$(find …)`, `$(optenv …)` and their kin."""

import os
import re
from contextlib import suppress
from typing import Any

from robosim.errors import BadInput, unknown
from robosim.kinds.rover.urdf.documents import number
from robosim.kinds.rover.urdf.expressions import BUILTINS, MATHS, evaluate
from robosim.kinds.rover.urdf.packages import FROM_ENVIRONMENT, file_in_variable
from robosim.kinds.rover.urdf.reading import Reading

_ARGUMENT = re.compile(
    r"""(?:\$\(arg\s++|\barg\(['"]|:arg\s[^<>]{0,300}?name\s*=\s*['"])([\w/.-]+)"""
)
_PERSONAL = re.compile("USER|NAME|HOST|PASS|KEY|TOKEN|SECRET", re.IGNORECASE)


class Substitutions:
    """The arguments and environment of one expansion."""

    def __init__(self, arguments: dict[str, str], reading: Reading) -> None:
        self.arguments = dict(arguments)  # xacro adds the defaults
        self._given = list(arguments)
        self._reading = reading
        self._known_arguments: set[str] = set()
        self._known_words = {"", "true", "false", "True", "False"}

    def learn(self, text: str) -> None:
        """Take in the arguments and words that one of the robot's files mentions."""
        self._known_arguments.update(_ARGUMENT.findall(text))
        self._known_words.update(re.findall(r"[\w-]+", text))

    def check_arguments(self) -> None:
        for name in self._given:
            if name not in self._known_arguments:
                raise unknown("xacro argument", name, self._known_arguments)

    def value(self, substitution: str) -> str:
        """Return the text that `$(…)` stands for. None of it tells where the files are."""
        inside = substitution[2:-1].strip()
        match inside.split():
            case ["arg", name]:
                return self.argument(name)
            case ["find" | "find-pkg-share", package]:
                return f"package://{package}"
            case ["dirname" | "cwd"]:
                return "."
            case ["optenv", name, *default]:
                return self._environment(name, " ".join(default))
            case ["env", name]:
                return self._environment(name, None)
            case ["eval", *_]:
                return str(evaluate(inside.removeprefix("eval"), self._names()))
        raise BadInput(f"$({inside[:60]}) is not a substitution that xacro knows")

    def argument(self, name: str) -> str:
        if name not in self.arguments:
            raise BadInput(f"the xacro argument {name!r} has no default, so give it a value")
        return self.arguments[name]

    def _names(self) -> dict[str, Any]:
        arguments = {name: _typed(text) for name, text in self.arguments.items()}
        return arguments | MATHS | BUILTINS | {"true": True, "false": False}

    def _environment(self, name: str, default: str | None) -> str:
        value = os.environ.get(name)
        if file_in_variable(name):
            return FROM_ENVIRONMENT + name
        if value is not None and self._is_setting(value) and not _PERSONAL.search(name):
            return value
        if default is None:
            raise BadInput(f"the environment variable {name} is not set to a robot's setting")
        if value is not None:
            self._reading.note("Ignored environment variables that hold no robot's setting", name)
        return default

    def _is_setting(self, value: str) -> bool:
        """Tell a switch, a pose or a choice that the files offer from a secret.

        Runs are shared, and a file could spell out any value that it may see in names or sizes.
        """
        figures = [number(word) for word in value.split()]
        return (
            all(figure is not None and abs(figure) < 2000 for figure in figures)
            or value in self._known_words
        )


def _typed(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)
