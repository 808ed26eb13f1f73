"""Paragraphs of C, each of which defines something, from which a header takes what it uses."""

import re
import textwrap
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import numpy as np

from robosim.arrays import Array

FILES = ("acting.h", "features.h", "driving.h")
DEFINED = re.compile(r"^(?:#define (\w+)|\} (\w+);|static inline [^(]*?(\w+)\()", re.M)
COMMENTS_AND_STRINGS = re.compile(r'/\*.*?\*/|"[^"]*"', re.S)


class Library:
    def __init__(self) -> None:
        self._paragraphs: dict[str, str] = {}
        for name in FILES:
            for paragraph in (files(__package__) / name).read_text("utf-8").strip().split("\n\n"):
                self.add(paragraph)

    def add(self, paragraph: str, *names: str) -> None:
        for name in names or map("".join, DEFINED.findall(paragraph)):
            self._paragraphs[name] = paragraph

    def define(self, **numbers: Any) -> None:
        for key, it in numbers.items():
            text = f"({number(it)})" if it < 0 else number(it)
            self.add(f"#define POLICY_{key.upper()} {text}")

    def function(self, signature: str, *lines: str) -> None:
        self.add("\n    ".join([f"static inline {signature} {{", *lines]) + "\n}")

    def array(self, name: str, values: Array, kind: str = "double", note: str = "") -> str:
        """Add an array, and return its name. One that ends in an underscore gets a number."""
        rows = [", ".join(map(number, it)) for it in np.atleast_2d(values).tolist()]
        if values.ndim > 1:  # no line is broken at a ~, and so within a short row
            rows = ["{" + (it.replace(" ", "~") if len(it) < 90 else it) + "}" for it in rows]
        body = textwrap.indent(textwrap.fill(", ".join(rows), 96, break_on_hyphens=False), "    ")
        shape = "".join(f"[{it}]" for it in values.shape)
        text = f"/* {note} */\n" * bool(note)
        text += f"static const {kind} NAME{shape} = {{\n{body.replace('~', ' ')}\n}};"
        if name.endswith("_"):
            return self.numbered(name, text)
        self.add(text.replace("NAME", name), name)
        return name

    def numbered(self, stem: str, text: str) -> str:
        """Add what a text calls NAME, unless the same is there already. Return its name."""
        names = (f"{stem}{n}" for n in range(1, len(self._paragraphs)))
        texts = ((it, text.replace("NAME", it)) for it in names)
        return next(it for it, own in texts if self._paragraphs.setdefault(it, own) == own)

    def text_of(self, roots: Iterable[str]) -> str:
        """Return the plain constants, and then each paragraph after those that it uses."""
        begun, done = set(), []

        def visit(name: str) -> None:
            if (paragraph := self._paragraphs[name]) not in begun:
                begun.add(paragraph)
                code = COMMENTS_AND_STRINGS.sub("", paragraph)
                for used in re.findall(r"\b(?:policy_|POLICY_|Policy)\w*", code):
                    visit(used)
                done.append(paragraph)

        for root in roots:
            visit(root)
        constants = [it for it in done if it.startswith("#define")]
        return "\n\n".join(["\n".join(constants), *(it for it in done if it not in constants)])


def number(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return repr(value).replace("inf", "HUGE_VAL") if isinstance(value, float) else str(int(value))


def quoted(text: str) -> str:
    """Return a string literal in which no character can mean anything to a compiler."""
    plain = re.compile(rb"[^A-Za-z0-9 .,:_+-]")
    escaped = plain.sub(lambda it: b"\\%03o" % it[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
