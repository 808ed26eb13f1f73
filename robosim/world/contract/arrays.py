"""Checks the arrays that a world or one of its parts returns, as it returns them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Floats, Ints
from robosim.world.world import RUNNING, TIME_OUT, Advance, World

SORTS = {"f": "floats", "iu": "whole numbers", "b": "booleans", "fiub": "numbers"}
ROUNDING = 1e-6


def require(promise: Any, otherwise: str) -> None:
    if not promise:
        raise AssertionError(otherwise)


def require_array(what: str, array: Any, shape: tuple[int, ...], sort: str = "f") -> None:
    """`sort` holds numpy's letters for the kinds of type that will do."""
    require(isinstance(array, np.ndarray), f"{what} is a {type(array).__name__}, not a numpy array")
    require(array.shape == shape, f"{what} has the shape {array.shape}, and should have {shape}")
    require(array.dtype.kind in sort, f"{what} holds {array.dtype}, and should hold {SORTS[sort]}")
    require(np.isfinite(array).all(), f"{what} holds NaN or infinity")


def require_fields(source: str, columns: Any, rows: int, fields: Sequence[Field]) -> None:
    names, width = ", ".join(it.name for it in fields), sum(it.size for it in fields)
    require_array(f"what {source} gives for the fields {names}", columns, (rows, width))


def require_bounds(source: str, columns: Floats, fields: Sequence[Field]) -> None:
    owners = [field for field in fields for _ in range(field.size)]
    for field, values in zip(owners, columns.T, strict=True):
        wrong = (values < field.low - ROUNDING) | (values > field.high + ROUNDING)
        wrong |= field.discrete & (values != values.round())
        if wrong.any():
            raise AssertionError(
                f"{source} gave {values[wrong][0]:g} for '{field.name}', which is declared as a "
                f"{'whole ' * field.discrete}number from {field.low:g} to {field.high:g}"
            )


def watch(part: Any, method: str, check: Callable[..., None]) -> None:
    """From now on, pass what a method returns to `check`, followed by its arguments."""
    original = getattr(part, method)

    def watched(*arguments: Any) -> Any:
        result = original(*arguments)
        check(result, *arguments)
        return result

    setattr(part, method, watched)


def watch_world(world: World) -> None:
    spec, kept = world.spec, dict[str, tuple[Array, Array]]()

    def keep(arrays: dict[str, Array]) -> None:
        for what, (array, was) in kept.items():
            require(
                np.array_equal(array, was),
                f"{what} was changed after it had been returned; return a copy, not a buffer that "
                "is used again",
            )
        kept.update({what: (array, array.copy()) for what, array in arrays.items()})

    def begun(observation: Floats, copies: Ints) -> None:
        require_fields("begin()", observation, len(copies), spec.observation)
        require_bounds("begin()", observation, spec.observation)
        keep({"the observation from begin()": observation})

    def advanced(step: Advance, _: Array) -> None:
        require(isinstance(step, Advance), "advance() must return a robosim.Advance")
        require_fields("advance()", step.observation, world.copies, spec.observation)
        for name, sort in (("reward", "f"), ("test_reward", "f"), ("outcome", "iu")):
            require_array(f"the {name} from advance()", getattr(step, name), (world.copies,), sort)
        require_outcomes("advance()", step.outcome, spec.outcomes)
        # Leaving the bounds may be just what ends an episode, and nothing is chosen from there.
        require_bounds("advance()", step.observation[step.outcome == RUNNING], spec.observation)
        keep({f"the {name} from advance()": it for name, it in step._asdict().items()})

    def advised(allowed: Array | None) -> None:
        if allowed is not None:
            require_array("what allowed() gives", allowed, (world.copies, spec.actions), "b")

    watch(world, "begin", begun)
    watch(world, "advance", advanced)
    watch(world, "allowed", advised)


def require_outcomes(source: str, outcome: Ints, names: Sequence[str]) -> None:
    known = {number: name for number, name in enumerate(names) if number != TIME_OUT}
    if strays := set(outcome.tolist()) - known.keys():
        raise AssertionError(f"{source} gave the outcome {min(strays)}; it may give {known}")
