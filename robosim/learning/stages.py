"""Tables kept from along a run's way, to show how it learned. Learning never reads them."""

import numpy as np

from robosim.learning.controller import Tables

Stages = dict[int, Tables]  # by the run's steps when each was kept, in order

FIRST_STAGE = 200  # steps; each later one comes after twice as many as the last
MOST_BYTES = 8_000_000  # of all but the first, since every checkpoint writes them again


def next_stage(steps: int) -> int:
    """Return when the next stage is due. It depends on no budget, so a resumed run agrees."""
    return FIRST_STAGE << (steps // FIRST_STAGE).bit_length()


def keep_stage(stages: Stages, steps: int, tables: Tables) -> None:
    """Add a copy of the tables. Where room runs out, the stages that stay are spread evenly."""
    sizes = {at: _size(kept) for at, kept in (stages | {steps: tables}).items()}
    while sum([*sizes.values()][1:]) > MOST_BYTES:
        places = np.log([*sizes, 4 * steps])  # the run may well go on for so long
        del sizes[[*sizes][1 + (places[2:] - places[:-2]).argmin()]]
    for dropped in stages.keys() - sizes.keys():
        del stages[dropped]
    if sizes.get(steps):
        stages[steps] = {name: table.copy() for name, table in tables.items()}


def _size(tables: Tables) -> int:
    return sum(table.nbytes for table in tables.values())
