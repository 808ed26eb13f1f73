"""Finds the lidar and the IMU."""

import math
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.description import MAX_BEAMS, Lidar
from robosim.kinds.rover.urdf.documents import number
from robosim.kinds.rover.urdf.reading import Reading
from robosim.kinds.rover.urdf.tree import Link, pose_from

_RAY_SENSORS = ("ray", "gpu_ray", "lidar", "gpu_lidar")
_LIDAR = re.compile("laser|lidar|scan|hokuyo|velodyne")
_NOT_LIDAR = re.compile("mount|bracket|holder|stand|rgbd|depth|camera")
_LEVEL = math.cos(math.radians(15))
_MIN_BEAMS = 8  # with fewer, or in a narrow cone, it imitates a sonar or a cliff sensor
_MIN_FIELD = math.radians(40)


def read_lidar(robot: Element, links: list[Link], frame: Floats, reading: Reading) -> Lidar | None:
    """Return the widest level scanner, or else the mount of a link that is named like one."""
    found = [
        (lidar, _figure(sensor, "*/scan/vertical/samples", 1) <= 1, link)
        for link, sensor in _sensors(robot, links)
        if sensor.get("type") in _RAY_SENSORS and (lidar := _scanner(sensor, frame @ link.pose))
    ]
    if not found:
        return _named_mount(links, frame, reading)
    lidar, planar, link = max(found, key=lambda one: (one[1], one[0].field_of_view))
    if len(found) > 1:
        reading.note(f"Of its {len(found)} lidars, the widest planar one is used", link.name)
    if not planar:
        reading.note("Its lidar has several layers, and is read as one level scan")
    if lidar.beams == MAX_BEAMS:
        reading.note(f"Its lidar has {MAX_BEAMS} beams here, the most that are simulated")
    return lidar


def has_imu(robot: Element, links: list[Link]) -> bool:
    names = [link.name for link in links] + [s.get("type", "") for s in robot.iter("sensor")]
    names += [plugin.get("filename", "") for plugin in robot.iter("plugin")]
    return any(re.search("(?<![a-z])imu(?!l)", name.lower()) for name in names)


def _sensors(robot: Element, links: list[Link]) -> Iterator[tuple[Link, Element]]:
    named: dict[str | None, Link] = {link.name: link for link in links}
    for gazebo in robot.findall("gazebo"):
        if link := named.get(gazebo.get("reference")):
            yield from ((link, sensor) for sensor in gazebo.findall("sensor"))


def _scanner(sensor: Element, link_pose: Floats) -> Lidar | None:
    offset = np.array([number(word) or 0.0 for word in sensor.findtext("pose", "").split()])
    pose = link_pose @ pose_from(offset[:3], offset[3:]) if len(offset) == 6 else link_pose
    first = _figure(sensor, "*/scan/horizontal/min_angle", 0)
    last = _figure(sensor, "*/scan/horizontal/max_angle", 0)
    beams = _figure(sensor, "*/scan/horizontal/samples", 640)
    if abs(pose[2, 2]) < _LEVEL or beams < _MIN_BEAMS or abs(last - first) < _MIN_FIELD:
        return None
    whole_turn = abs(last - first) > math.tau - 0.03
    nearest, farthest = _figure(sensor, "*/range/min", -1), _figure(sensor, "*/range/max", -1)
    noises = [_figure(sensor, path, -1) for path in ("*/noise/stddev", "plugin/gaussianNoise")]
    return Lidar(
        mount=_mount(pose, 0.0 if whole_turn else (first + last) / 2),
        height=float(pose[2, 3]),
        beams=min(round(beams), MAX_BEAMS),
        field_of_view=math.tau if whole_turn else abs(last - first),
        min_range=nearest if 0 <= nearest < min(farthest, 1000) else None,
        range=min(farthest, 1000.0) if farthest > 0 else None,
        noise=next((noise for noise in noises if 0 <= noise < 1), None),
    )


def _named_mount(links: list[Link], frame: Floats, reading: Reading) -> Lidar | None:
    named = [link for link in links if _LIDAR.search(link.name.lower())]
    named = [link for link in named if not _NOT_LIDAR.search(link.name.lower())]
    if not named:
        return None
    # The frame of the scan usually hangs from the scanner's housing.
    link = next(link for link in named if not any(child in named for child in link.children))
    reading.note("No lidar is described, so only its mount is taken from a link", link.name)
    pose = frame @ link.pose
    x, y, yaw = _mount(pose, 0.0)
    return Lidar(mount=(x, y, yaw if abs(pose[2, 2]) > _LEVEL else 0.0), height=float(pose[2, 3]))


def _mount(pose: Floats, angle: float) -> tuple[float, float, float]:
    """Return a sensor's position, and the yaw of its beam at `angle`. It may be upside down."""
    beam = pose[:3, :2] @ [math.cos(angle), math.sin(angle)]
    return float(pose[0, 3]), float(pose[1, 3]), math.atan2(beam[1], beam[0])


def _figure(sensor: Element, path: str, default: float) -> float:
    value = number(sensor.findtext(path))
    return default if value is None else value
