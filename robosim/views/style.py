"""The look that all figures share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure

from robosim import palette
from robosim.runs.writing import replacing
from robosim.text import one_line

STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.parse_math": False,  # a name with dollar signs in it is only a name
    "svg.fonttype": "none",  # text stays text, which can be edited and may be in any script
    "text.color": palette.shares(palette.DARK),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": palette.shares(palette.WALL),
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or else each title's place is searched for, which is slow
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
}
LEGEND_LETTERS = 140  # that fit across a figure


@contextmanager
def styled() -> Iterator[None]:
    # Names may be in scripts that the font lacks, and matplotlib would warn of each letter.
    with matplotlib.rc_context(STYLE), catch_warnings(action="ignore", category=UserWarning):
        yield


class StyledFigure(Figure):
    """Keeps our style whenever it is saved or shown, and needs no pyplot or backend."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), dpi=100, layout="constrained")

    @styled()
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)

    @styled()
    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            if path.suffix.lower() == ".png":  # `savefig` would draw it twice
                FigureCanvasAgg(self).print_png(draft)
            else:
                self.savefig(draft)

    def _repr_png_(self) -> bytes:
        self.savefig(file := BytesIO(), format="png")
        return file.getvalue()


@contextmanager
def figure_at(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this many inches, and then save it."""
    with styled():
        yield (figure := StyledFigure(width, height))
    figure.save(path)


def legend_label(name: str) -> str:
    """Label an artist with anyone's text. Matplotlib would hide a label that begins with _."""
    return f" {name}"


def add_legend(
    owner: Axes | Figure | SubFigure, panels: Iterable[Axes], place: Any, columns: int, width: int
) -> None:
    """List each label in some panels once, in up to `width` letters."""
    entries: dict = {}
    for axes in panels:
        entries |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    if entries:
        names = [one_line(label.removeprefix(" "), width) for label in entries]
        columns = max(1, min(columns, LEGEND_LETTERS // (max(map(len, names)) + 8)))
        legend = owner.legend([*entries.values()], ["name"] * len(names), loc=place, ncols=columns)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
