"""Brings what an earlier release stored up to date, as it is read. The files stay as they are.

A change to what a run stores takes a new `FORMAT`, and a function here for the one before it.
"""

import zipfile
from contextlib import suppress
from pathlib import Path

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.world.formulas import FIT, VARIABLES, names_in

FORMAT = 4


def migrated(run: Data, folder: Path) -> Data:
    """Return what a folder's run.json would hold in today's format."""
    try:
        if run["format"] <= 1:
            run = run | {"scene": _rover_as_a_disc(run["scene"])}
        if run["format"] <= 2:
            run = run | {"parameters": _navigator_by_odometry(run["parameters"])}
            if "finished" not in run:
                run["finished"] = _has_validated(folder)
    except (KeyError, TypeError, ZeroDivisionError):
        raise BadInput(f"its scene is not one of format {run['format']}") from None
    return run


def _rover_as_a_disc(scene: Data) -> Data:
    """In format 1, a robot was a level disc whose only limit was its grip, at a friction of 2.

    The equations engine moves alike, given that substep, and that grip on the driven wheels.
    """
    if "robot" not in scene:  # no other kind had one then
        return scene
    robot = scene["robot"]
    return scene | {
        "engine": "equations",
        "substep": min(0.1, min(0.07, robot["radius"]) / robot["speed"]),
        "friction": 2 / 0.76,
        "robot": robot | {"acceleration": 2 * 9.8, "turn_acceleration": 400.0},
    }


def _navigator_by_odometry(parameters: Data) -> Data:
    """The first navigator had no particle filter, forgot no obstacle, and trusted every action.

    It is known by its parameters, since a user's subclass has them under another name.
    """
    if not parameters.keys() >= {"lookahead", "near_gap", "follower"}:
        return parameters
    return {"localisation": "odometry", "forgets": False, "trusted_visits": 0} | parameters


def _has_validated(folder: Path) -> bool:
    """The first runs did not say whether they had finished. One that had chosen a table had."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(folder / "policy.npz") as archive:
        return any(name.startswith("latest/") for name in archive.namelist())
    return False  # reading the tables will report the damage


# The variables that the bundled scenes had until format 3, which a user's scene may have inherited.
# Where one is a single word, that fitting function has taken its place.
_EARLIER_VARIABLES: dict[str, Data] = {
    "rover": {
        "step": "step_time",
        "cruise": "speed_share",
        "spin": "turn_share",
        "pace": "cruising_speed",
        "safe_radius": "safe_radius",
        "berth": "clearance",
        "gentle": "safe_speed",
        "fineness": "steps_per_move",
        "haste": "overspeed",
        "effort": "difficulty",
        "tightest": "curvature",
        "turn": "steering_share",
        "lock": "steering_angle",
        "blind": 0,  # it widened the margins for a lidar of few beams, which gained nothing
        "aside": 0.35,
    },
    "cartpole": {
        "push": "force / 10 * 1.025 / (cart_mass + pole_mass / 4)",
        "room": "track_limit / 2.4",
        "tempo": "(pole_length * 9.8 / max(gravity, 1)) ** 0.5",
        "stride": "dt / 0.02",
        "tilt": "angle_limit / 0.20943951023931953",
        "lean": "min(1, tilt, (room * min(1, push) / pole_length) ** 0.5)",
        "kick": "push * stride / pole_length",
        "speed": "max(1, push * stride) ** 0.8",
        "turning": "max(min(kick, 2.2 * tilt / stride), 0.9 * lean / tempo)",
    },
    "balancer": {
        "tempo": "(robot.height / 0.5 * 9.8 / gravity) ** 0.5",
        "pace": "robot.height / 0.5 / tempo",
        "grip": "robot.mass / 2.5 * gravity / 9.8 * robot.wheel_radius / 0.07",
    },
}


def with_earlier_variables(base: Data, layer: Data) -> Data:
    """Return a scene file's keys, with the variables that it once inherited from `base`.

    One that the file sets and never reads was meant for the inherited formulas. It now replaces
    the fitting function, if there is one.
    """
    earlier = _EARLIER_VARIABLES.get(base.get("kind", ""), {})
    variables, fit = layer.get(VARIABLES, {}), layer.get(FIT, {})
    if not (earlier and isinstance(variables, dict) and isinstance(fit, dict)):
        return layer
    variables, fit, inherited = dict(variables), dict(fit), base.get(VARIABLES, {})
    for name in (variables.keys() & earlier.keys()) - inherited.keys() - names_in(layer):
        if str(earlier[name]).isidentifier():
            fit[earlier[name]] = variables.pop(name)
        elif variables[name] == earlier[name]:
            del variables[name]
    while True:
        layer = layer | {VARIABLES: variables, FIT: fit}
        read = names_in(layer) - variables.keys() - inherited.keys()
        if not (missing := [name for name in earlier if name in read and earlier[name] != name]):
            return {key: part for key, part in layer.items() if part or key not in (VARIABLES, FIT)}
        variables |= {name: earlier[name] for name in missing}
