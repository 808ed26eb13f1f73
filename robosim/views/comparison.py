"""The learning curves of several runs, on one pair of axes."""

import numpy as np
from matplotlib.ticker import EngFormatter

from robosim.arrays import Array
from robosim.errors import unknown
from robosim.views.curves import MOST_POINTS, TITLES, running_mean
from robosim.views.style import StyledFigure, add_legend, legend_label, styled


@styled()
def comparison_figure(runs: list[tuple[str, dict[str, Array]]], column: str) -> StyledFigure:
    """Take the name of each run, with the columns of its episodes."""
    if column not in TITLES:
        raise unknown("column", column, TITLES)
    figure = StyledFigure(8, 4)
    axes = figure.subplots()
    for name, episodes in runs:
        count = len(episodes["step"])
        means = running_mean(episodes[column], int(np.clip(count // 15, 1, 200)))
        shown = slice(None, None, count // MOST_POINTS + 1)
        axes.plot(episodes["step"][shown], means[shown], label=legend_label(name))
    axes.set(title=f"{TITLES[column]} while training", xlabel="steps", ylabel="running mean")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(figure, [axes], "outside lower center", 3, 30)
    return figure
