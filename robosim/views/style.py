"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import matplotlib
from matplotlib.figure import Figure

from robosim import palette
from robosim.runs.atomic import replacing

STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.parse_math": False,  # a name with dollar signs in it is only a name
    "svg.fonttype": "none",  # text stays text, which can be edited and may be in any script
    "text.color": palette.shares(palette.DARK),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": palette.shares(palette.WALL),
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
}


@contextmanager
def figure_at(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this many inches, and then save it."""
    # Names may be in scripts that the font lacks, and matplotlib would warn of each letter.
    with matplotlib.rc_context(STYLE), catch_warnings(action="ignore", category=UserWarning):
        figure = Figure((width, height), dpi=100, layout="constrained")
        yield figure
        with replacing(path) as draft:
            figure.savefig(draft)
