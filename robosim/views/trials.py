"""The report's figures of `model-based`: all its trials on one clock, and the table it planned."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from robosim import palette
from robosim.learning.controller import Tables
from robosim.spec import Spec
from robosim.views.style import add_legend
from robosim.views.trial_log import Ending, TableSlice, has_trials, rows_of, tilts_of

INK, FORECAST = palette.shares(palette.TRAIL), palette.shares(palette.GOAL)
MOST_TRIALS = 24  # the latest, that are drawn


@dataclass(frozen=True)
class Trials:
    """A run's record, read from the tables that controllers/model_based/memory.py describes."""

    tables: Tables
    spec: Spec

    @staticmethod
    def are_in(tables: Tables) -> bool:
        return has_trials(tables) and "drives" in tables

    def draw_motion(self, part: SubFigure) -> None:
        """Plot what the body did in each trial, and what the model of that time had foreseen."""
        pole, base = part.subplots(2, sharex=True, height_ratios=(3, 2))
        log = self.tables["trials"][0]
        starts = log[:, 0].cumsum() - log[:, 0]
        for number in range(len(log))[-MOST_TRIALS:]:
            trial, (seconds, ending, _, changed, studied) = (
                rows_of(self.tables, number),
                log[number],
            )
            time = starts[number] + np.linspace(0, seconds, len(trial))
            words, colour = Ending(ending).words, Ending(ending).colour
            for axes, column, measure in ((pole, 3, tilts_of), (base, 1, np.asarray)):
                axes.axvspan(*time[[0, -1]], color=palette.shares(colour), alpha=0.13, label=words)
                axes.plot(time, measure(trial[:, column]), color=INK, label="what happened")
                if ending and studied:
                    label = "what the model foresaw, 0.2 s earlier"
                    axes.plot(time, measure(trial[:, column + 5]), "--", c=FORECAST, label=label)
            if changed:
                pole.annotate("it forgot all before this", (time[0], 1), xycoords=("data", pole))
        coordinate = self.spec.details["mechanism"]["coordinates"][0]
        for side in (-1, 1):
            base.axhline(side * coordinate["limit"], color=palette.shares(palette.WALL), lw=0.8)
        pole.set(title="Its trials", ylabel="pole from upright (°)", ylim=(0, None), xmargin=0)
        base.set(ylabel=self._label(coordinate["position"]), xlabel="experience (s)", xmargin=0)
        add_legend(part, [pole], "outside lower center", 6, 40)

    def draw_learned(self, part: SubFigure) -> None:
        errors, table = part.subplots(1, 2, width_ratios=(2, 3))
        self._draw_errors(errors)
        middle = TableSlice.of(self.tables)
        assert middle
        angles, turning, drives = middle.angles, middle.speeds, np.array(middle.drives)
        mesh = table.pcolormesh(
            np.degrees(angles), turning, drives.T, cmap="RdBu_r", vmin=-1, vmax=1, shading="gouraud"
        )
        part.colorbar(mesh, label="drive, as a share of the most", pad=0.02)
        table.set(xlabel="pole's angle from upright (°)", ylabel="its speed (rad/s)")
        table.set_title("The table, with the base at rest in the middle")

    def _draw_errors(self, axes: Axes) -> None:
        _, endings, errors, *_ = self.tables["trials"][0].T
        tried = np.flatnonzero(errors)[-MOST_TRIALS:]
        colours = [palette.shares(Ending(ending).colour) for ending in endings[tried]]
        axes.bar(tried + 1, errors[tried], color=colours, edgecolor=palette.shares(palette.WALL))
        axes.set(title="The model's error, on trials that it had yet to see", xlabel="trial")
        axes.set_ylabel("share of the accelerations")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    def _label(self, name: str) -> str:
        unit = next(field.unit for field in self.spec.observation if field.name == name)
        return f"{name.replace('_', ' ')} ({unit})"
