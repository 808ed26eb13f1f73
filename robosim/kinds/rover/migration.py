"""Brings the rover scenes of stored runs up to date."""

from robosim.arrays import Data


def from_format_1(scene: Data) -> Data:
    """Those robots were level discs whose only limit was their grip, at a friction of 2.

    The equations engine moves alike, given their substep, and that grip on the driven wheels.
    """
    robot = scene["robot"]
    return scene | {
        "engine": "equations",
        "substep": min(0.1, min(0.07, robot["radius"]) / robot["speed"]),
        "friction": 2 / 0.76,
        "robot": robot | {"acceleration": 2 * 9.8, "turn_acceleration": 400.0},
    }
