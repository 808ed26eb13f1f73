"""What a file tells Gazebo and ros2_control: the limits of its motors, and its sensors."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from robosim.arrays import Floats
from robosim.errors import BadInput
from robosim.urdf.description import MAX_BEAMS, MotorLimits, Scanner
from robosim.urdf.files import Inspection, Packages, number
from robosim.urdf.links import RobotLink, check_names, pose_from
from robosim.urdf.macros import read_yaml

_DRIVE = re.compile("diff|skid|ackermann|tricycle|mecanum|omni|planarmove|forcebased|tracked")
_CONTROLLER_LIMIT = re.compile(
    "(?P<motion>linearx|angularz)(min|max)(?P<quantity>velocity|acceleration|deceleration)"
)
_MAX_FILES = 4


class Plugins:
    """The kinds of drive that a file's plug-ins and controllers name, and their settings.

    Names are in lower case without punctuation, so `wheelDiameter` and `wheel_diameter` are one.
    """

    def __init__(self, robot: Element, path: Path, packages: Packages) -> None:
        self.kinds: set[str] = set()
        self._settings: dict[str, list[float]] = defaultdict(list)
        for plugin in robot.iter("plugin"):
            if kinds := _DRIVE.findall(_plain(plugin.get("filename", ""))):
                self.kinds.update(kinds)
                self._add_plugin({_plain(setting.tag): setting.text for setting in plugin})
        for tag in robot.findall("gazebo/plugin/parameters")[:_MAX_FILES]:
            with suppress(BadInput):
                if file := packages.locate(tag.text or "", path):
                    self._add_controllers(read_yaml(file))

    def figures(self, *names: str) -> list[float]:
        """Return the sizes, other than zero, that are given to any of these settings."""
        return [abs(value) for name in names for value in self._settings[_plain(name)] if value]

    def wheel_radii(self) -> list[float]:
        return self.figures("wheel_radius") + [d / 2 for d in self.figures("wheel_diameter")]

    def _add(self, name: str, text: object) -> None:
        if (value := number(text)) is not None:
            self._settings[name].append(value)

    def _add_plugin(self, settings: dict[str, Any]) -> None:
        """In gz-sim, `max_velocity` and its kin limit driving and turning, unless overridden."""
        for end, quantity in product(("min", "max"), ("velocity", "acceleration")):
            for motion in ("linear", "angular"):
                settings.setdefault(end + motion + quantity, settings.get(end + quantity))
        for name, text in settings.items():
            self._add(name, text)

    def _add_controllers(self, data: Any) -> None:
        settings = {}
        for keys, value in _leaves(data):
            if keys[-1:] == ("type",):
                self.kinds.update(_DRIVE.findall(_plain(str(value))))
            elif "ros__parameters" in keys:
                split = keys.index("ros__parameters")
                settings[keys[:split], _plain("".join(keys[split + 1 :]))] = value
        for (controller, name), value in settings.items():
            if limit := _CONTROLLER_LIMIT.match(name):
                quantity = "velocity" if limit["quantity"] == "velocity" else "acceleration"
                switch = settings.get((controller, f"{limit['motion']}has{quantity}limits"))
                if str(switch).lower() == "false":
                    continue
            self._add(name, value)


def _leaves(data: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _leaves(value, (*keys, str(key)))
    else:
        yield keys, data


def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


# MotorLimits

_GRAVITY = 9.81
_SPINS = (1, 100)  # rad/s; people write these two only because URDF demands a figure


def read_limits(
    robot: Element, joints: list[Element], radius: float, mass: float, plugins: Plugins
) -> MotorLimits:
    """Return the tightest believable figure for each limit, given the driven wheels' joints."""
    spins = [spin for joint in joints for spin in _joint_limits(robot, joint, "velocity")]
    speeds = [spin * radius for spin in spins if _SPINS[0] < spin < _SPINS[1]]
    speeds += plugins.figures("max_linear_velocity", "max_speed", "linear.x.max_velocity")
    accelerations = plugins.figures(
        "wheel_acceleration",
        "max_wheel_acceleration",
        "max_linear_acceleration",
        "linear.x.max_acceleration",
    )
    decelerations = plugins.figures(
        "min_linear_acceleration",
        "linear.x.min_acceleration",
        "linear.x.max_deceleration",
        "linear.x.max_deceleration_reverse",
    )
    # The simulated robot turns alike both ways, so the weaker way sets each limit.
    turn_rates = plugins.figures(
        "max_angular_velocity",
        "min_angular_velocity",
        "angular.z.max_velocity",
        "angular.z.min_velocity",
    )
    turn_accelerations = plugins.figures(
        "max_angular_acceleration",
        "min_angular_acceleration",
        "angular.z.max_acceleration",
        "angular.z.min_acceleration",
        "angular.z.max_deceleration",
        "angular.z.max_deceleration_reverse",
    )
    efforts = [effort for joint in joints for effort in _joint_limits(robot, joint, "effort")]
    efforts += plugins.figures("torque", "wheel_torque", "max_wheel_torque")
    one_g = mass * _GRAVITY * radius / 2  # the torque a side that would accelerate it at g
    return MotorLimits(
        speed=_least(speeds, 0.03, 8),
        turn_rate=_least(turn_rates, 0.03, 20),
        acceleration=_least(accelerations, 0.05, 20),
        braking=_least(decelerations, 0.01, 20),
        turn_acceleration=_least(turn_accelerations, 0.05, 100),
        torque=_least([effort * len(joints) / 2 for effort in efforts], one_g / 100, one_g * 10),
    )


def _joint_limits(robot: Element, joint: Element, quantity: str) -> list[float]:
    texts = [limit.get(quantity) for limit in joint.findall("limit")]
    for controlled in robot.findall("ros2_control/joint"):
        if controlled.get("name") == joint.get("name"):
            path = f"command_interface[@name='{quantity}']/param[@name='max']"
            texts.append(controlled.findtext(path))
    return [value for text in texts if (value := number(text))]


def _least(figures: list[float], lowest: float, highest: float) -> float | None:
    return min((figure for figure in figures if lowest <= figure <= highest), default=None)


# Sensors

_RAY_SENSORS = ("ray", "gpu_ray", "lidar", "gpu_lidar")
_LIDAR = re.compile("laser|lidar|scan|hokuyo|velodyne")
_NOT_LIDAR = re.compile("mount|bracket|holder|stand|rgbd|depth|camera")
_LEVEL = math.cos(math.radians(15))
_MIN_BEAMS = 8  # with fewer, or in a narrow cone, it imitates a sonar or a cliff sensor
_MIN_FIELD = math.radians(40)


def read_lidar(
    robot: Element, links: list[RobotLink], frame: Floats, inspection: Inspection
) -> Scanner | None:
    """Return the widest level scanner, or else the mount of a link that is named like one."""
    if chosen := inspection.choices.lidar:
        check_names("robot.urdf.lidar", "link", [chosen], [link.name for link in links])
        links = [link for link in links if link.name == chosen]
    found = [
        (lidar, _figure(sensor, "*/scan/vertical/samples", 1) <= 1, link)
        for link, sensor in _sensors(robot, links)
        if sensor.get("type") in _RAY_SENSORS and (lidar := _scanner(sensor, frame @ link.pose))
    ]
    if not found:
        return _named_mount(links, frame, inspection)
    # Of two alike, the one that looks ahead is taken.
    found.sort(key=lambda one: 0.0 if one[0].field_of_view == math.tau else abs(one[0].facing()))
    lidar, planar, link = max(found, key=lambda one: (one[1], one[0].field_of_view))
    if len(found) > 1:
        remark = f"Of its {len(found)} lidars, the widest planar one is used"
        inspection.note(f"{remark}, unless robot.urdf.lidar names another link", link.name)
    if not planar:
        inspection.note("Its lidar has several layers, and is read as one level scan")
    if lidar.beams == MAX_BEAMS:
        inspection.note(f"Its lidar has {MAX_BEAMS} beams here, the most that are simulated")
    return lidar


def has_imu(robot: Element, links: list[RobotLink]) -> bool:
    names = [link.name for link in links] + [s.get("type", "") for s in robot.iter("sensor")]
    names += [plugin.get("filename", "") for plugin in robot.iter("plugin")]
    return any(re.search("(?<![a-z])imu(?!l)", name.lower()) for name in names)


def _sensors(robot: Element, links: list[RobotLink]) -> Iterator[tuple[RobotLink, Element]]:
    named: dict[str | None, RobotLink] = {link.name: link for link in links}
    for gazebo in robot.findall("gazebo"):
        if link := named.get(gazebo.get("reference")):
            yield from ((link, sensor) for sensor in gazebo.findall("sensor"))


def _scanner(sensor: Element, link_pose: Floats) -> Scanner | None:
    pose = link_pose @ _sdf_pose(sensor.find("pose"))
    first = _figure(sensor, "*/scan/horizontal/min_angle", 0)
    last = _figure(sensor, "*/scan/horizontal/max_angle", 0)
    beams = _figure(sensor, "*/scan/horizontal/samples", 640)
    if abs(pose[2, 2]) < _LEVEL or beams < _MIN_BEAMS or abs(last - first) < _MIN_FIELD:
        return None
    whole_turn = abs(last - first) > math.tau - 0.03
    nearest, farthest = _figure(sensor, "*/range/min", -1), _figure(sensor, "*/range/max", -1)
    noises = [_figure(sensor, path, -1) for path in ("*/noise/stddev", "plugin/gaussianNoise")]
    return Scanner(
        mount=_mount(pose),
        upside_down=bool(pose[2, 2] < 0),
        view_centre=0.0 if whole_turn else math.remainder((first + last) / 2, math.tau),
        height=float(pose[2, 3]),
        beams=min(round(beams), MAX_BEAMS),
        field_of_view=math.tau if whole_turn else abs(last - first),
        min_range=nearest if 0 <= nearest < min(farthest, 1000) else None,
        range=min(farthest, 1000.0) if farthest > 0 else None,
        noise=next((noise for noise in noises if 0 <= noise < 1), None),
    )


def _sdf_pose(tag: Element | None) -> Floats:
    """Return the 4×4 pose in a <pose>, whose rotation is in radians, degrees or a quaternion."""
    if tag is None:
        return np.eye(4)
    values = np.array([number(word) or 0.0 for word in (tag.text or "").split()])
    position, rotation = values[:3], values[3:]
    if len(rotation) == 4 and np.linalg.norm(rotation) > 1e-6:
        pose = pose_from(position, np.zeros(3))
        pose[:3, :3] = Rotation.from_quat(rotation).as_matrix()
        return pose
    if len(rotation) != 3:
        return np.eye(4)
    in_degrees = tag.get("degrees", "").lower() in ("true", "1")
    return pose_from(position, np.radians(rotation) if in_degrees else rotation)


def _named_mount(links: list[RobotLink], frame: Floats, inspection: Inspection) -> Scanner | None:
    named = [link for link in links if _LIDAR.search(link.name.lower())]
    named = [link for link in named if not _NOT_LIDAR.search(link.name.lower())]
    named = links if inspection.choices.lidar else named
    if not named:
        return None
    # The frame of the scan usually hangs from the scanner's housing.
    link = next(link for link in named if not any(child in named for child in link.children))
    inspection.note("No lidar is described, so only its mount is taken from a link", link.name)
    pose = frame @ link.pose
    x, y, yaw = _mount(pose)
    return Scanner(
        mount=(x, y, yaw if abs(pose[2, 2]) > _LEVEL else 0.0),
        upside_down=bool(pose[2, 2] < -_LEVEL),
        height=float(pose[2, 3]),
    )


def _mount(pose: Floats) -> tuple[float, float, float]:
    """Return a frame's x and y, and the yaw of its own x axis."""
    return float(pose[0, 3]), float(pose[1, 3]), math.atan2(pose[1, 0], pose[0, 0])


def _figure(sensor: Element, path: str, default: float) -> float:
    value = number(sensor.findtext(path))
    return default if value is None else value
