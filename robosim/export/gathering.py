"""Gathers the source of some definitions, and of all that they use, into one module's text.

So an exported file measures its features with the very code that the run learned with. Methods that
nothing calls are left out, and so are the checks that the scene has already passed.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from robosim.errors import BadInput

PORTABLE = "robosim.export.portable"  # its classes are copied whole
PLAIN = (bool, int, float, str, tuple)
REFUSALS = ("BadInput", "unknown")

Name = tuple[str, str]  # a module, and a name in it


class Module(NamedTuple):
    lines: list[str]
    definitions: dict[str, ast.stmt]
    imports: dict[str, Name]  # a whole module has no name in it


@cache
def module_named(name: str) -> Module:
    source = inspect.getsource(import_module(name))
    module = Module(source.split("\n"), {}, {})
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            module.imports.update({it.asname or it.name: (it.name, "") for it in node.names})
        elif isinstance(node, ast.ImportFrom):
            module.imports.update({it.name: (node.module or "", it.name) for it in node.names})
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            module.definitions[node.name] = node
        elif isinstance(node, ast.Assign):
            module.definitions.update(dict.fromkeys(_names_in(node.targets[0]), node))
    return module


class Gathering:
    """`imports` and `code` hold what `roots` need. `attributes` are the names after any dot."""

    def __init__(self, roots: Iterable[Any]) -> None:
        names = [(it.__module__, it.__name__) for it in roots]
        self.attributes: set[str] = set()
        while True:  # a method that is kept may call others
            known = len(self.attributes)
            self._homes: dict[str, Name] = {}
            self._texts: dict[ast.stmt, str] = {}
            for name in names:
                self._add(*name)
            if len(self.attributes) == known:
                break

    def imports(self) -> str:
        outside = {name: home for name, home in self._homes.items() if not _is_ours(home[0])}
        groups = []
        for standard in (True, False):
            own = {name: it for name, it in outside.items() if _is_standard(it[0]) == standard}
            lines = sorted(
                f"import {module}" + f" as {name}" * (name != module)
                for name, (module, part) in own.items()
                if not part
            )
            for module in sorted({module for module, part in own.values() if part}):
                parts = sorted(part for it, part in own.values() if it == module and part)
                lines.append(f"from {module} import {', '.join(parts)}")
            groups.append("\n".join(lines))
        return "\n\n".join(groups)

    def code(self) -> str:
        """Constants come first, and then each definition after those that it uses."""
        constants = [text for node, text in self._texts.items() if self._is_constant(node)]
        others = [text for node, text in self._texts.items() if not self._is_constant(node)]
        return "\n\n\n".join(["\n".join(constants), *others])

    def _is_constant(self, node: ast.stmt) -> bool:
        homes = (self._homes[it] for it in _names_in(node) if it in self._homes)
        return isinstance(node, ast.Assign) and all(
            not _is_ours(module) or isinstance(module_named(module).definitions[name], ast.Assign)
            for module, name in homes
        )

    def _add(self, module: str, name: str) -> None:
        home = module, name
        while _is_ours(home[0]) and home[1] in module_named(home[0]).imports:
            home = module_named(home[0]).imports[home[1]]
        if _is_ours(home[0]) and home[1] not in module_named(home[0]).definitions:
            return  # a built-in, or a local variable
        if name in self._homes:
            assert self._homes[name] == home, f"two things are called {name}"
            return
        self._homes[name] = home
        if not _is_ours(home[0]):
            if not (_is_standard(home[0]) or home[0].startswith("numpy")):
                raise BadInput(f"its policy uses {home[0]}, and an exported file has only numpy")
            return
        node, text = module_named(home[0]).definitions[name], self._text_of(*home)
        tree = ast.parse(text)
        self.attributes |= {it.attr for it in ast.walk(tree) if isinstance(it, ast.Attribute)}
        if text.startswith("@dataclass"):
            self._add("dataclasses", "dataclass")
        for used in _names_in(tree):
            self._add(home[0], used)
        self._texts[node] = text

    def _text_of(self, module: str, name: str) -> str:
        lines, node = module_named(module).lines, module_named(module).definitions[name]
        unwanted: list[ast.stmt] = [it for it in ast.walk(node) if _is_refusal(it)]  # type: ignore
        if isinstance(node, ast.ClassDef) and not module.startswith(PORTABLE):
            if issubclass(kind := getattr(sys.modules[module], name), msgspec.Struct):
                return self._as_dataclass(kind, node, lines)
            methods = (it for it in node.body if isinstance(it, ast.FunctionDef))
            unwanted += [it for it in methods if not self._is_used(it.name)]
        dropped = {number for it in unwanted for number in _span(it)}
        text = "\n".join(lines[number] for number in _span(node) if number not in dropped)
        return re.sub(r"\n{3,}", "\n\n", text).rstrip()

    def _is_used(self, method: str) -> bool:
        return method in self.attributes or method.startswith("__")

    def _as_dataclass(self, kind: type[msgspec.Struct], node: ast.ClassDef, lines: list) -> str:
        """Write a record with no msgspec, and with only the fields that are read."""
        text = f'@dataclass\nclass {kind.__name__}:\n    """{ast.get_docstring(node)}"""\n'
        places = {ast.unparse(it.target): it for it in node.body if isinstance(it, ast.AnnAssign)}
        for field in msgspec.structs.fields(kind):
            if field.name in self.attributes:
                _, mark, comment = lines[_span(places[field.name])[-1]].partition("  # ")
                plain = [it for it in (field.type, type(field.default)) if it in PLAIN]
                text += f"\n    {field.name}: {(*plain, object)[0].__name__}"
                text += f" = {field.default!r}" * (not field.required) + mark + comment
        return text


def _span(node: ast.stmt) -> range:
    first = min(it.lineno for it in [node, *getattr(node, "decorator_list", ())])
    return range(first - 1, node.end_lineno or first)


def _names_in(tree: ast.AST) -> Iterator[str]:
    """Yield the names that some code may take from its module, in the order of their use."""
    local = {it.arg for it in ast.walk(tree) if isinstance(it, ast.arg)}
    names = [it for it in ast.walk(tree) if isinstance(it, ast.Name) and it.id not in local]
    return (it.id for it in sorted(names, key=lambda it: (it.lineno, it.col_offset)))


def _is_refusal(node: ast.AST) -> bool:
    match node:
        case ast.If(body=[ast.Raise(exc=ast.Call(func=ast.Name(id=name)))], orelse=[]):
            return name in REFUSALS
    return False


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "robosim"


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names
