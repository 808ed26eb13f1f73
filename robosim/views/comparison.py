"""The learning curves of several runs, on one pair of axes."""

from matplotlib.ticker import EngFormatter, PercentFormatter

from robosim.errors import unknown
from robosim.views.curves import TITLES, Curves
from robosim.views.style import StyledFigure, add_legend, legend_label, styled


@styled()
def comparison_figure(runs: list[tuple[str, Curves]], column: str) -> StyledFigure:
    """Take the name of each run, with its curves. Those of tests have a dot for each."""
    if column not in TITLES:
        raise unknown("column", column, TITLES)
    figure = StyledFigure(8, 4)
    axes = figure.subplots()
    for name, curves in runs:
        line = "o-" if curves.practice else "-"
        axes.plot(*curves.of_task(column).T, line, markersize=4, label=legend_label(name))
    titles = {curves.title(column) for _, curves in runs}
    mixed = f"{TITLES[column]} in tests (dots), or else while exploring"
    axes.set(title=titles.pop() if len(titles) == 1 else mixed, xlabel="steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if column == "success":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, [axes], "outside lower center", 3, 30)
    return figure
