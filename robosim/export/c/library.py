"""Paragraphs of C, each of which defines something, from which a header takes what it uses."""

import re
import textwrap
from collections.abc import Iterable
from importlib.resources import files
from itertools import count
from typing import Any

import numpy as np

from robosim.arrays import Array

FILES = ("acting.h", "features.h", "driving.h")
DEFINED = re.compile(r"^(?:#define (\w+)|(?:\}|typedef \w+) (\w+);|static [^(]*?(\w+)\()", re.M)
COMMENTS_AND_STRINGS = re.compile(r'/\*.*?\*/|"[^"]*"', re.S)
AVR_BYTES = {"uint8_t": 1, "int": 2, "double": 4}


class Library:
    def __init__(self) -> None:
        self._paragraphs: dict[str, str] = {}
        self._sizes: dict[str, int] = {}  # the bytes that each array's paragraph takes on an AVR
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
        """Add an array, for `POLICY_READ` to read, and return its name.

        A name that ends in an underscore gets a number, which equal arrays share.
        """
        rows = [", ".join(map(number, it)) for it in np.atleast_2d(values).tolist()]
        if values.ndim > 1:  # no line is broken at a ~, and so within a short row
            rows = ["{" + (it.replace(" ", "~") if len(it) < 90 else it) + "}" for it in rows]
        body = textwrap.indent(textwrap.fill(", ".join(rows), 96, break_on_hyphens=False), "    ")
        shape = "".join(f"[{it}]" for it in values.shape)
        text = f"static const {kind} NAME{shape} POLICY_FLASH = {{\n{body.replace('~', ' ')}\n}};"
        if note:
            text = f"/* {note} */\n{text}"
        if name.endswith("_"):
            texts = ((f"{name}{n}", text.replace("NAME", f"{name}{n}")) for n in count(1))
            name = next(key for key, own in texts if self._paragraphs.get(key, own) == own)
        self.add(text.replace("NAME", name), name)
        self._sizes[self._paragraphs[name]] = values.size * AVR_BYTES[kind]
        return name

    def text_of(self, roots: Iterable[str]) -> str:
        """Return the plain constants, and then the rest of what some names need."""
        used = self._used_by(roots)
        constants = [text for text in used if text.startswith("#define")]
        return "\n\n".join(
            ["\n".join(constants), *(text for text in used if text not in constants)]
        )

    def table_bytes(self, roots: Iterable[str]) -> int:
        """Return the flash memory that the arrays which some names need take on an AVR."""
        return sum(self._sizes.get(text, 0) for text in self._used_by(roots))

    def _used_by(self, roots: Iterable[str]) -> list[str]:
        """Return the paragraphs that define some names, each after those that it uses."""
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
        return done


def number(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return repr(value).replace("inf", "POLICY_INFINITY")
    return str(int(value))


def quoted(text: str) -> str:
    """Return a string literal in which no character can mean anything to a compiler."""
    plain = re.compile(rb"[^A-Za-z0-9 .,:_+-]")
    escaped = plain.sub(lambda it: b"\\%03o" % it[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
