"""Writes each feature as a call of its twin in features.h."""

import inspect
from collections.abc import Callable

import numpy as np

from robosim.abstraction import Axis, Fields
from robosim.abstraction.features import _beams_in
from robosim.abstraction.foresight import groups_in
from robosim.arrays import Data, Floats
from robosim.errors import BadInput
from robosim.export.c.library import Library, number

# The names in braces are the axis's keys, or else what the Python feature has worked out.
CALLS = {
    "nearest": "policy_nearest(row, {sector})",
    "nearest_bearing": "policy_nearest_bearing(row, {sector})",
    "travel": "policy_travel(row, {sector}, {towards}, {margin})",
    "goal_travel": "policy_goal_travel(row, {sector}, {margin})",
    "coming_speed": "policy_coming_speed(row)",
    "coming_bearing": "policy_coming_bearing(row)",
    "room": "policy_room(row, {sector}, {towards}, {margin}, {speed}, {swerve})",
    "arc": "policy_arc(row, {sector}, {sense}, {side}, {radius}, {inmost}, {width}, {lanes})",
    "encounter": "policy_length(policy_encounter(row, {towards}, {speed}, {horizon}))",
    "encounter_side": "policy_encounter(row, {towards}, {speed}, {horizon}).left",
    "passing": "policy_length(policy_passing(row, {speed}, {horizon}))",
    "passing_side": "policy_passing(row, {speed}, {horizon}).left",
    "floor_cell": "policy_floor_cell(row, {left}, {top}, {cell}, {rows}, {columns})",
}
GROUPED = ("room", "arc")  # these take only the nearest of neighbouring hits


def expression_of(axis: Axis, measure: Callable, fields: Fields, library: Library) -> str:
    """Return C for a feature of `row`, and add the arrays that it reads to the library."""
    if axis.feature in fields or axis.feature not in CALLS:
        weights = measure(np.eye(fields.width))
        probes = np.random.default_rng(0).normal(size=(8, fields.width))
        if not np.allclose(measure(probes), probes @ weights):
            raise BadInput(f"the feature '{axis.feature}' has no twin in C; export a .py file")
        return weighted_sum(weights)
    known = _worked_out(measure)
    known |= vars(known["floor"]) if "floor" in known else {}
    known |= {key: getattr(axis, key) for key in axis.__struct_fields__}
    words = {key: number(it) for key, it in known.items() if isinstance(it, int | float)}
    if "{sector}" in (call := CALLS[axis.feature]):
        words["sector"] = _sector(axis, fields, library)
    if "{lanes}" in call:
        words["lanes"] = library.array("POLICY_LANES_", np.c_[known["front"], known["middle"]])
        words["inmost"] = number(known["inmost"] - known["radius"])
    return call.format_map(words)


def weighted_sum(weights: Floats) -> str:
    terms = [f"{number(it)} * " * int(it != 1) + f"row[{n}]" for n, it in enumerate(weights) if it]
    return " + ".join(terms) or "0"


def _worked_out(function: Callable) -> Data:
    """Return the variables that a closure holds, and those of the closures among them."""
    known = dict(inspect.getclosurevars(function).nonlocals)
    for inner in [it for it in known.values() if inspect.isfunction(it)]:
        known = _worked_out(inner) | known
    return known


def _sector(axis: Axis, fields: Fields, library: Library) -> str:
    if axis.feature in GROUPED:
        groups = groups_in(axis, fields)
    elif axis.feature == "goal_travel":
        groups = np.arange(fields["ranges"].size)[:, None]
    else:
        groups = _beams_in(axis, fields)[:, None]
    name = library.array("POLICY_BEAMS_", groups.ravel(), "int")
    return f"policy_sector({name}, {len(groups)}, {groups.shape[1]})"
