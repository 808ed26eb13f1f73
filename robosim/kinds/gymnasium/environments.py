"""How a Gymnasium environment is found and made, and what can be known of what it means."""

import importlib
import inspect
import re
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.kinds.gymnasium import VARIABLE, GymnasiumScene, allowed
from robosim.registration import NAMESPACE

LONGEST_DESCRIPTION = 250  # letters


def registered(name: str) -> gymnasium.envs.registration.EnvSpec:
    """Return an id's entry in Gymnasium's registry, after importing any module named with it."""
    if module := allowed().get(name):
        sys.path.append(str(Path.cwd()))  # it may be a file in the folder where it was named
        try:
            importlib.import_module(module)
        except Exception as error:
            raise BadInput(f"cannot import {module}: {error!r}") from None
        finally:
            sys.path.remove(str(Path.cwd()))
    elif name.startswith(NAMESPACE):
        raise BadInput("this is one of robosim's own scenes; give its name, without gym:")
    if name not in gymnasium.registry:
        nearest = get_close_matches(name, gymnasium.registry, n=1, cutoff=0.75)
        hint = f"; did you mean '{nearest[0]}'?" if nearest else "."
        raise BadInput(
            f"Gymnasium has no such environment{hint} If a module of yours registers it, set "
            f"{VARIABLE}=MODULE:{name}"
        )
    return gymnasium.registry[name]


def made(scene: GymnasiumScene, **settings: Any) -> gymnasium.Env:
    """Return a new environment. It has no time limit, since the world keeps that."""
    plain: Data = {"max_episode_steps": -1, "disable_env_checker": True}
    try:
        if "render_mode" in scene.options:
            raise ValueError("a service opens no windows; leave out options.render_mode")
        return gymnasium.make(scene.environment, **plain, **settings, **scene.options)
    except Exception as error:
        raise BadInput(f"Gymnasium cannot make it: {str(error)[:300]}") from None


def description_of(env: gymnasium.Env) -> str:
    """Return the first sentences of an environment's docstring, but for any that cite a link."""
    for paragraph in inspect.cleandoc(type(env.unwrapped).__doc__ or "").split("\n\n"):
        text = " ".join(re.sub(r"(?m)^\s*#.*", "", paragraph).split())
        kept = ""
        for sentence in re.split(r"(?<=[.!?])\s+(?=[A-Z])", text):
            if "](" not in sentence:
                if kept and len(kept) + len(sentence) >= LONGEST_DESCRIPTION:
                    break
                kept = f"{kept} {sentence}".strip()
        if kept:
            return kept[:LONGEST_DESCRIPTION]
    return ""


class Names(NamedTuple):
    """What an environment's numbers stand for. What is not known is empty."""

    actions: tuple[str, ...] = ()  # each numbered action, or each axis of a Box
    observations: tuple[str, ...] = ()  # each with any unit after it, in brackets
    # If a single number counts through several things: each one's name, and words for its values.
    parts: tuple[tuple[str, tuple[str, ...]], ...] = ()
    board: tuple[str, ...] = ()  # a grid's rows: S is a start, G a goal and H a hole or a cliff


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


_STANDS = ("red", "green", "yellow", "blue")
_CAR = ("position", "velocity")
# By class, from Gymnasium's documentation. An environment has no way to say these itself.
BUILT_IN = {
    "CartPoleEnv": Names(
        ("push left", "push right"),
        (
            *("cart position (m)", "cart velocity (m/s)"),
            *("pole angle (rad)", "pole angular velocity (rad/s)"),
        ),
    ),
    "MountainCarEnv": Names(("push left", "coast", "push right"), _CAR),
    "Continuous_MountainCarEnv": Names(("force",), _CAR),
    "PendulumEnv": Names(("torque",), ("cos angle", "sin angle", "angular velocity (rad/s)")),
    "AcrobotEnv": Names(
        ("torque -1", "torque 0", "torque 1"),
        (
            *("cos shoulder", "sin shoulder", "cos elbow", "sin elbow"),
            *("shoulder velocity (rad/s)", "elbow velocity (rad/s)"),
        ),
    ),
    "LunarLander": Names(
        ("coast", "left engine", "main engine", "right engine"),
        (
            *("across", "height", "velocity across", "velocity up", "angle (rad)"),
            *("angular velocity", "left leg down", "right leg down"),
        ),
    ),
    "BlackjackEnv": Names(("stick", "hit"), ("player sum", "dealer card", "usable ace")),
    "FrozenLakeEnv": Names(("left", "down", "right", "up"), ("cell",)),
    "CliffWalkingEnv": Names(("up", "right", "down", "left"), ("cell",)),
    "TaxiEnv": Names(
        ("south", "north", "east", "west", "pick up", "drop off"),
        ("taxi",),
        (
            *(("row", _numbered(5)), ("column", _numbered(5))),
            *(("passenger", (*_STANDS, "aboard")), ("destination", _STANDS)),
        ),
    ),
}
CLIFF = (*["." * 12] * 3, f"S{'H' * 10}G")


def names_of(env: gymnasium.Env) -> Names:
    """Return what is known of one of Gymnasium's own, or else what an environment says itself."""
    inner = env.unwrapped
    if (env.observation_space, env.action_space) != (inner.observation_space, inner.action_space):
        return Names()  # a wrapper has changed what the numbers mean
    name = type(inner).__name__
    if not (type(inner).__module__.startswith("gymnasium.") and name in BUILT_IN):
        meanings: Any = getattr(inner, "get_action_meanings", tuple)()  # as Atari's games have
        return Names(tuple(str(meaning).lower() for meaning in meanings))
    board = CLIFF if name == "CliffWalkingEnv" else ()
    if name == "FrozenLakeEnv":
        board = tuple(row.tobytes().decode() for row in np.asarray(vars(inner)["desc"]))
    if not board:
        return BUILT_IN[name]
    parts = ("row", _numbered(len(board))), ("column", _numbered(len(board[0])))
    return BUILT_IN[name]._replace(parts=parts, board=board)
