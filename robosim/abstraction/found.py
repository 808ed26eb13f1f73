"""What the abstraction `auto` has found, in the inputs' own units."""

from typing import NamedTuple

import numpy as np

from robosim.abstraction.automatic import (
    INPUTS_PER_TILING,
    MAX_INPUTS,
    SURVEY_STEPS,
    TILINGS,
    Input,
)
from robosim.arrays import Data, Floats


def rounded(value: float, spread: float) -> str:
    """Write a value to the three digits that matter beside a spread."""
    places = 2 - int(np.floor(np.log10(spread))) if 0 < spread < np.inf else 2
    return f"{round(value, places):z.9g}"


class Found(NamedTuple):
    """A survey, and the scales that were taken from it."""

    inputs: list[Input]
    samples: Floats  # a row of inputs for each step of the survey
    scales: Floats  # the medians, and then the deviations

    def figures(self) -> Data:
        """Return each input's median and the values a deviation either side, in its own unit."""
        return {
            it.name: {"unit": it.unit, "whole": it.whole}
            | dict(zip(("low", "median", "high"), it.natural(marks).tolist(), strict=True))
            for it, marks in zip(self.inputs, self.scales.T @ [(1, 1, 1), (-1, 0, 1)], strict=True)
        }

    def rows(self) -> list[tuple[str, str]]:
        if len(self.inputs) > MAX_INPUTS:
            different = len(np.unique(self.samples, axis=0))
            return [
                ("tilings", f"{TILINGS}, each over all {len(self.inputs):,} whole numbers"),
                (
                    "found",
                    f"in {SURVEY_STEPS:,} random steps: {different:,} different observations",
                ),
            ]
        each = min(len(self.inputs), INPUTS_PER_TILING)
        rows = [
            ("tilings", f"{TILINGS}, each over {each} of these inputs"),
            ("found", f"in {SURVEY_STEPS:,} random steps: the median (a deviation either side)"),
        ]
        for (name, it), seen in zip(self.figures().items(), self.samples.T, strict=True):
            unit = f" {it['unit']}".rstrip()
            low, median, high = (
                rounded(it[key], it["high"] - it["low"]) for key in ("low", "median", "high")
            )
            words = f"{median}{unit} ({low} to {high})"
            if it["whole"]:
                words = "whole numbers, each with tiles of its own"
            elif not np.ptp(seen):
                words = f"always {it['median']:z.4g}{unit}, so its scale is a guess"
            rows.append((f"  {name.replace('_', ' ')}", words))
        return rows
