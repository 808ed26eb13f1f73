"""The scene keys that a robot's description stands for, with what it leaves out assumed."""

import math
from os.path import expanduser
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from robosim.arrays import Data
from robosim.checking import checked
from robosim.errors import BadInput, about
from robosim.kinds.rover.chassis import Chassis, RobotKeys
from robosim.urdf.description import MAX_NOTES, Choices, RobotDescription
from robosim.urdf.reader import read_robot
from robosim.world.loader import written
from robosim.world.overlay import merged

GRAVITY = 9.8
SPARE = 0.35  # the share of its grip, or of what would tip it, that an assumed limit uses
AHEAD = 1.0  # radians to each side that a lidar must cover to be steered by


class RobotFile(Choices, frozen=True, kw_only=True):
    """The table `robot.urdf`, as a user writes it."""

    file: str


def read(path: Path) -> Data:
    """Return the scene of a robot that is opened by itself."""
    return {
        "extends": "arena",
        "name": path.name.partition(".")[0],
        "description": f"The arena, sized for the robot in {path.name}.",
        "robot": {"urdf": {"file": f"./{path.name}"}},
    }


def robot_keys(base: Data, given: Data, folder: Path) -> Data:
    """Return the keys that `robot.urdf` lays on a scene, beneath those `given` in `[robot]`."""
    table = {"file": given["urdf"]} if isinstance(given["urdf"], str) else given["urdf"]
    with about("robot.urdf"):
        if "file" not in table:
            raise BadInput("these keys say how to read a robot's file, so give robot.urdf.file too")
        choices = checked(table, RobotFile)
    if given.get("drive") in ("differential", "skid", "car"):
        choices = replace(choices, drive=given["drive"])
    with about(Path(choices.file)):
        robot = read_robot(folder / expanduser(choices.file), choices)
    keys = keys_for(robot)
    keys["robot"]["drive"] = choices.drive or robot.drive
    if robot.drive == "car" and base.get("robot", {}).get("drive") != "car":
        return merged(_for_a_car(), keys)
    return keys


def _for_a_car() -> Data:
    """Return how `car` drives and learns, to replace the keys of a scene whose robot spins."""
    car = written("car")
    keys = {key: car[key] for key in ("actions", "abstraction", "lidar", "reward", "train")}
    return keys | {"controller": car.get("controller", "q-learning")}


def keys_for(robot: RobotDescription) -> Data:
    """Return a robot's scene keys, with a note of each thing that had to be assumed."""
    assumed: list[str] = []
    body = _body(robot, assumed)
    body |= _limits(robot, checked({**body, "urdf": robot}, RobotKeys), assumed)
    lidar = _lidar(robot, assumed)
    notes = (*(f"Assumed: {guess}" for guess in assumed), *robot.notes)[:MAX_NOTES]
    return {
        "robot": body | {"urdf": to_builtins(replace(robot, notes=notes))},
        "lidar": lidar,
        "sensors": {"imu": True} if robot.imu else {},
        "variables": {"scale": "robot_scale"},
    }


def _body(robot: RobotDescription, assumed: list[str]) -> Data:
    radius = math.ceil(1e4 * max(math.hypot(*corner) for corner in robot.footprint)) / 1e4
    (x, _, z), steers = robot.centre_of_mass, robot.drive == "car"
    supports = []
    for sign, side, found in zip((-1, 1), ("behind", "ahead"), robot.supports, strict=True):
        edge = max(sign * corner[0] for corner in robot.footprint)
        if not (steers or found):
            assumed.append(f"a caster {side}, where the file has none (robot.supports)")
        supports.append(sign * max(sign * found if found else 0.9 * edge, 0.3 * radius))
    if robot.supports == (None, None):
        assumed.append("that it stands level; if it balances on two wheels, use the scene balancer")
    return {
        "drive": robot.drive,
        "radius": radius,
        "footprint": [*map(list, robot.footprint)],
        "height": robot.height,
        "wheel_radius": robot.wheel_radius,
        "track": robot.track,
        "wheelbase": robot.wheelbase if steers else None,
        "steering": max(0.05, robot.steering or RobotKeys().steering),
        "supports": None if steers else supports,
        "centre_of_mass": [x, max(z, robot.wheel_radius / 2)],
        "mass": robot.mass,
    }


def _limits(robot: RobotDescription, body: RobotKeys, assumed: list[str]) -> Data:
    """Return its speeds and accelerations, kept to what tyres, casters and motors can bear."""
    chassis, said, usual = Chassis.of(body, robot.drive == "car"), robot.limits, RobotKeys()
    size = math.sqrt(max(1, body.radius / usual.radius))  # a larger body is faster, turns slower
    grip = SPARE * GRAVITY * chassis.traction
    arm = chassis.wheelbase / 2 or min(-chassis.supports[0], chassis.supports[1])
    bearable = min(grip, SPARE * GRAVITY * arm / chassis.centre_of_mass[1])
    ahead = min(said.acceleration or 2, bearable)
    around = min(said.turn_acceleration or 10 / size, grip * chassis.track / 2 / chassis.turning)
    strength = min(1, 0.9 * (said.torque or math.inf) / chassis.torque_for(ahead, around))
    speed = min(3, said.speed or 0.5 * size)
    full_lock = speed * chassis.tightest_curvature(body.steering) if chassis.wheelbase else None
    limits = {
        "speed": (speed, "m/s"),
        "turn_rate": (min(8, said.turn_rate or full_lock or 2), "rad/s"),
        "acceleration": (strength * ahead, "m/s²"),
        "turn_acceleration": (strength * around, "rad/s²"),
    }
    if said.braking:
        hardest = min(said.braking, bearable)
        share = min(1, 0.9 * (said.torque or math.inf) / chassis.torque_for(hardest, around))
        limits["braking"] = min(hardest, max(share * hardest, strength * ahead)), "m/s²"
    keys = {key: float(f"{value:.3g}") for key, (value, _) in limits.items()}
    ours = [
        f"robot.{key} {keys[key]:g} {unit}"
        for key, (value, unit) in limits.items()
        if value != getattr(said, key)
    ]
    if ours:
        assumed.append(", ".join(ours))
    if not said.braking:
        assumed.append("robot.braking as strong as its acceleration")
    if not said.torque:
        assumed.append("motors that are strong enough (robot.torque)")
    return {"braking": None, "torque": said.torque} | keys


def _lidar(robot: RobotDescription, assumed: list[str]) -> Data:
    found = robot.lidar
    if not found:
        assumed.append("the scene's lidar, at the centre, since the file has none")
        return {}
    half = (found.field_of_view or math.tau) / 2
    if half < math.pi - 0.05 and half - abs(found.facing()) < AHEAD:
        assumed.append("the scene's lidar, at the centre, since its own sees too little ahead")
        return {}
    if not (found.beams and found.range):
        assumed.append("a lidar of 360 beams all round, where the file gives no figures")
    keys: Data = {
        "mount": list(found.mount),
        "upside_down": found.upside_down,
        "view_centre": found.view_centre,
        "beams": max(2, found.beams or 360),
        "field_of_view": found.field_of_view or math.tau,
        "min_range": found.min_range or 0.0,
        "noise": min(1.0, found.noise or 0.0),
    }
    return keys | ({"range": min(100.0, max(0.1, found.range))} if found.range else {})
