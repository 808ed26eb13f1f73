"""Fuzzy sets over features of the observation, and the rules that combine them.

An input's sets are triangles. Each is 1 at its own peak and 0 at its neighbours', and the outer two
stay at 1 beyond theirs. A rule takes one set from each input, and fires as strongly as the product
of their memberships, so the strengths of all rules add up to 1.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta, structs

from robosim.abstraction.coding import FuzzySets
from robosim.abstraction.declaration import Axis, Declaration, Field
from robosim.abstraction.states import Abstraction
from robosim.checking import Name, Real
from robosim.errors import BadInput

MAX_RULES = 10_000


class FuzzyInput(Axis, frozen=True, omit_defaults=True):
    """A feature, named as for an axis, with fuzzy sets in place of bins."""

    # In place of edges: where each set is 1, falling evenly to 0 at the next peak.
    peaks: Annotated[tuple[Real, ...], Meta(max_length=32)] = ()
    sets: Annotated[tuple[Name, ...], Meta(max_length=32)] = ()  # a word for each, such as "near"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.edges or self.bins or self.span:
            raise ValueError("a fuzzy input has peaks, and no edges, bins or span")
        if len(self.peaks) < 2 or any(low >= high for low, high in pairwise(self.peaks)):
            raise ValueError(f"give two or more peaks that rise, not {list(self.peaks)}")
        if self.sets and len(self.sets) != len(self.peaks):
            raise ValueError(f"sets: give a word for each of the {len(self.peaks)} peaks")

    def crisp(self) -> Axis:
        """Return the axis whose bins are where each of the sets is the strongest."""
        keys = {key: getattr(self, key) for key in Axis.__struct_fields__}
        edges = tuple((low + high) / 2 for low, high in pairwise(self.peaks))
        return structs.replace(Axis(**keys), edges=edges)


class Rules(Abstraction, FuzzySets):
    """Every combination of sets. As an abstraction, it gives an observation's strongest rule."""

    def __init__(self, inputs: Sequence[FuzzyInput], fields: Iterable[Field], mirror: bool) -> None:
        if (count := math.prod(len(each.peaks) for each in inputs)) > MAX_RULES:
            raise BadInput(
                f"{count:,} rules are more than the limit of {MAX_RULES:,}; use fewer inputs or "
                "peaks"
            )
        super().__init__(Declaration(tuple(each.crisp() for each in inputs), mirror), fields)
        self.peaks = [np.array(each.peaks) for each in inputs]
        for bins, peaks, image in zip(self.axes, self.peaks, self._images, strict=False):
            if not np.allclose(-peaks[::-1] if bins.feature.odd else peaks, self.peaks[image]):
                raise BadInput(
                    f"mirror is true, but the peaks of '{bins.axis.label}' are not those of its "
                    "mirror image"
                )
        for bins, each in zip(self.axes, inputs, strict=True):
            words = each.sets or [
                f"about {at:z.3g} {bins.feature.unit}".strip() for at in each.peaks
            ]
            bins.feature = replace(bins.feature, words=words.__getitem__, low=0)
            bins.one_per_value = True  # so that views name each set, and not its crisp bin


def rule_in_words(rules: Abstraction, rule: int, conclusion: str) -> str:
    pairs = zip(rules.axes, rules.bins(rule), strict=True)
    premises = " and ".join(f"{bins.axis.label} is {bins.words(index)}" for bins, index in pairs)
    return f"If {premises}, then {conclusion}"
