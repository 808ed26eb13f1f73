"""What the API returns: data that also reads well, at a prompt and in a notebook."""

import base64
import html
from pathlib import Path
from typing import Any

from robosim.phrasing import phrased
from robosim.text import printable

CELL_HEIGHT = 600  # pixels, of a page in a notebook


class Result(dict):
    """A command's `--json`. Each key is an attribute too, and it prints as the command's words."""

    def __init__(self, data: dict[str, Any], words: str) -> None:
        super().__init__(data)
        self.words = words

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"this result has no {name!r}; it has {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*self, *vars(self)]

    def __repr__(self) -> str:
        return printable(phrased(self.words))


class Film:
    """A film's file. A notebook plays it, and keeps a copy."""

    def __init__(self, path: Path) -> None:
        self.path, self._bytes = path.absolute(), path.read_bytes()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Film({str(self.path)!r})"

    def _repr_html_(self) -> str:
        if self.path.suffix.lower() == ".html":
            return framed("A replay", sandbox="allow-scripts", srcdoc=self._bytes.decode())
        data = base64.b64encode(self._bytes).decode()
        if self.path.suffix.lower() == ".mp4":
            return f'<video controls loop src="data:video/mp4;base64,{data}"></video>'
        return f'<img alt="A test episode" src="data:image/gif;base64,{data}">'


def framed(title: str, **attributes: str) -> str:
    """Return the HTML that shows a page in a notebook's cell."""
    given = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
    style = f"width: 100%; height: {CELL_HEIGHT}px; border: 0"
    return f'<iframe title="{title}" style="{style}" {given}></iframe>'


def engine_of(scene: object) -> dict[str, str]:
    """Return the key that says what moved a scene's bodies, if it has a choice."""
    return {"engine": engine} if (engine := getattr(scene, "engine", None)) else {}


def engine_in_words(result: dict[str, Any]) -> str:
    return f"\nEngine: {result['engine']}." if "engine" in result else ""
