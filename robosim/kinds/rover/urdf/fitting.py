"""The scene keys that a robot's description stands for, with what it leaves out assumed."""

import math
from os.path import expanduser
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from robosim.arrays import Data
from robosim.checking import Name, Record, checked
from robosim.errors import about
from robosim.kinds.rover.robots.chassis import Chassis
from robosim.kinds.rover.robots.keys import RobotKeys
from robosim.kinds.rover.urdf.description import MAX_NOTES, Description
from robosim.kinds.rover.urdf.reader import read_robot
from robosim.world.loader import written
from robosim.world.overlay import merged

GRAVITY = 9.8
SPARE = 0.35  # the share of its grip, or of what would tip it, that an assumed limit uses
AHEAD = 1.0  # radians to each side that a lidar must cover to be steered by

# They make the arena, and each step in it, look to this robot as they do to the bundled one.
VARIABLES = {
    "scale": "robot.radius / 0.12",
    "step": "min(1, max(0.05, scale * 0.1 / robot.speed,"
    " (scale * 0.08 / robot.acceleration) ** 0.5,"
    " (0.4 / robot.turn_acceleration) ** 0.5))",
    "cruise": "min(1, scale * 0.1 / dt / robot.speed)",
    "spin": "min(1, 0.4 / dt / robot.turn_rate)",
}
CAR_VARIABLES = {
    "scale": "robot.radius / 0.177",
    "step": "min(1, max(0.05, scale / 15 / robot.speed,"
    " (scale / 18.75 / robot.acceleration) ** 0.5,"
    " tightest * robot.speed / robot.turn_acceleration))",
    "cruise": "min(1, scale / 15 / dt / robot.speed)",
}


class File(Record, frozen=True):
    file: str
    arguments: dict[Name, str | int | float | bool] = {}  # for xacro


def read(path: Path) -> Data:
    """Return the scene of a robot that is opened by itself."""
    robot = read_robot(path)
    return {
        "extends": "car" if robot.drive == "car" else "arena",
        "name": path.name.partition(".")[0],
        "description": f"The arena, sized for {robot.name}.",
        **keys_for(robot),
    }


def robot_keys(base: Data, source: str | Data, folder: Path) -> Data:
    """Return the keys that `robot.urdf` lays on a scene, beneath those given beside it."""
    with about("robot.urdf"):
        named = checked({"file": source} if isinstance(source, str) else source, File)
        arguments = {
            name: str(it).lower() if isinstance(it, bool) else str(it)
            for name, it in named.arguments.items()
        }
        with about(named.file):
            robot = read_robot(folder / expanduser(named.file), arguments)
    keys = keys_for(robot)
    if robot.drive == "car" and base.get("robot", {}).get("drive") != "car":
        return merged(_for_a_car(base), keys)
    return keys


def _for_a_car(base: Data) -> Data:
    """A scene that spins on the spot gives way to the way in which `car` drives and learns."""
    car = written("car")
    keys = {key: car[key] for key in ("actions", "abstraction", "lidar", "reward", "train")}
    sizing = {"variables": base.get("variables", {}) | car["variables"]}
    return keys | sizing | {"controller": car.get("controller", "q-learning")}


def keys_for(robot: Description) -> Data:
    assumed: list[str] = []
    body = _body(robot, assumed)
    body |= _limits(robot, checked({**body, "urdf": robot}, RobotKeys), assumed)
    lidar = _lidar(robot, assumed)
    notes = (*(f"Assumed: {it}" for it in assumed), *robot.notes)[:MAX_NOTES]
    return {
        "robot": body | {"urdf": to_builtins(replace(robot, notes=notes))},
        "lidar": lidar,
        "sensors": {"imu": True} if robot.imu else {},
        "variables": VARIABLES | (CAR_VARIABLES if robot.drive == "car" else {}),
    }


def _body(robot: Description, assumed: list[str]) -> Data:
    radius = math.ceil(1e4 * max(math.hypot(*it) for it in robot.footprint)) / 1e4
    (x, _, z), steers = robot.centre_of_mass, robot.drive == "car"
    supports = []
    for sign, side, found in zip((-1, 1), ("behind", "ahead"), robot.supports, strict=True):
        edge = max(sign * corner[0] for corner in robot.footprint)
        if not (steers or found):
            assumed.append(f"a caster {side}, where the file has none")
        supports.append(sign * max(sign * found if found else 0.9 * edge, 0.3 * radius))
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


def _limits(robot: Description, body: RobotKeys, assumed: list[str]) -> Data:
    """Accelerations are also kept to what the tyres, the casters and the motors can bear."""
    chassis, said, usual = Chassis.of(body, robot.drive == "car"), robot.limits, RobotKeys()
    size = math.sqrt(
        max(1, body.radius / usual.radius)
    )  # larger bodies are faster and slower to turn
    grip = SPARE * GRAVITY * chassis.traction
    arm = chassis.wheelbase / 2 or min(-chassis.supports[0], chassis.supports[1])
    ahead = min(said.acceleration or 2, grip, SPARE * GRAVITY * arm / chassis.centre_of_mass[1])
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
    keys = {key: float(f"{value:.3g}") for key, (value, _) in limits.items()}
    ours = [
        f"robot.{key} {keys[key]:g} {unit}"
        for key, (value, unit) in limits.items()
        if value != getattr(said, key)
    ]
    assumed += [", ".join(ours)] * bool(ours) + ["motors that are strong enough"] * (
        not said.torque
    )
    return keys | {"torque": said.torque}


def _lidar(robot: Description, assumed: list[str]) -> Data:
    found = robot.lidar
    if not found:
        assumed.append("the scene's lidar, at the centre, since the file has none")
        return {}
    half = (found.field_of_view or math.tau) / 2
    if half < math.pi - 0.05 and half - abs(found.mount[2]) < AHEAD:
        assumed.append("the scene's lidar, at the centre, since its own sees too little ahead")
        return {}
    if not (found.beams and found.range):
        assumed.append("a lidar of 360 beams all round, where the file gives no figures")
    keys: Data = {
        "mount": list(found.mount),
        "beams": max(2, found.beams or 360),
        "field_of_view": found.field_of_view or math.tau,
        "min_range": found.min_range or 0.0,
        "noise": min(1.0, found.noise or 0.0),
    }
    return keys | ({"range": min(100.0, max(0.1, found.range))} if found.range else {})
