"""Eligibility traces, kept as a short list for each copy so that table size costs nothing."""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.learning.table import NO_MIRROR, Table, add, inlined

CAPACITY = 512  # entries for each copy and tiling; when full, the faintest makes way
FAINT = 1e-4  # a trace below this is dropped


class Traces(NamedTuple):
    rows: Ints  # (copies, capacity)
    actions: Ints
    weights: Floats
    counts: Ints  # how many entries each copy has
    mirror_rows: Ints  # the table's: an entry and its image are one value, so they have one trace
    mirror_actions: Ints
    tilings: Ints  # the tiling that each entry is in


def empty_traces(copies: int, tilings: int = 1, table: Table | None = None) -> Traces:
    mirror = (table.mirror_rows, table.mirror_actions) if table else (NO_MIRROR, NO_MIRROR)
    shape = (copies, CAPACITY * tilings)
    rows, actions, which = np.zeros((3, *shape), np.int64)
    return Traces(rows, actions, np.zeros(shape), np.zeros(copies, np.int64), *mirror, which)


@inlined
def mark(
    traces: Traces, copy: int, state: Ints, action: int, amount: float, replacing: bool
) -> None:
    """Raise the trace of a state and action by `amount`, or, if replacing, to `amount`."""
    image_row, image_action = -1, -1
    if len(traces.mirror_rows):  # then there is one tiling
        image_row, image_action = traces.mirror_rows[state[0]], traces.mirror_actions[action]
    listed = 0  # a bit for each tiling whose entry has a trace already
    for slot in range(traces.counts[copy]):
        row, tiling = traces.rows[copy, slot], traces.tilings[copy, slot]
        if (row == state[tiling] and traces.actions[copy, slot] == action) or (
            row == image_row and traces.actions[copy, slot] == image_action
        ):
            traces.rows[copy, slot], traces.actions[copy, slot] = state[tiling], action
            traces.weights[copy, slot] = amount + (0.0 if replacing else traces.weights[copy, slot])
            listed |= 1 << tiling
    for tiling in range(len(state)):
        if not listed >> tiling & 1:
            slot = traces.counts[copy]
            if slot == traces.weights.shape[1]:
                slot = int(np.abs(traces.weights[copy]).argmin())
            else:
                traces.counts[copy] += 1
            traces.rows[copy, slot], traces.actions[copy, slot] = state[tiling], action
            traces.tilings[copy, slot], traces.weights[copy, slot] = tiling, amount


@inlined
def visit(table: Table, state: Ints, action: int) -> None:
    """Count a visit, which shrinks a step size that decays."""
    for tile in range(len(state)):
        add(table, table.visits, state[tile], action, 1.0)


@inlined
def traced(traces: Traces, copy: int, slot: int) -> tuple[int, int, float]:
    """Return the row, the action and the trace z in one of a copy's `counts[copy]` slots."""
    return traces.rows[copy, slot], traces.actions[copy, slot], traces.weights[copy, slot]


@inlined
def fade(traces: Traces, copy: int, factor: float) -> None:
    """Multiply a copy's traces by a factor; 0 clears them."""
    kept = 0
    for slot in range(traces.counts[copy]):
        weight = traces.weights[copy, slot] * factor
        if abs(weight) >= FAINT:
            traces.rows[copy, kept] = traces.rows[copy, slot]
            traces.actions[copy, kept] = traces.actions[copy, slot]
            traces.tilings[copy, kept] = traces.tilings[copy, slot]
            traces.weights[copy, kept] = weight
            kept += 1
    traces.counts[copy] = kept
