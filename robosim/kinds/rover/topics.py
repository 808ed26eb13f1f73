"""A rover as ROS 2 sees it. Messages are plain data here, for both bags and the bridge."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from robosim.abstraction import Declaration, Fields
from robosim.arrays import Data, Floats
from robosim.errors import BadInput
from robosim.kinds.rover.scene import RoverScene
from robosim.spec import Spec
from robosim.world.randomisation import Uniform
from robosim.world.timing import steps_in

Messages = dict[str, tuple[str, Data]]  # by topic, a type and its fields

SCAN_PERIOD = 0.1  # seconds; a driver that waits much longer for a scan takes the lidar for dead
NO_COVARIANCE = [0.0] * 36


class RoverTopics:
    """A rover's messages, with the frames and signs of REP 103 and 105. Stamps are nanoseconds."""

    def __init__(self, scene: RoverScene, spec: Spec) -> None:
        self.lidar, self.dt, self.fields = scene.lidar, spec.dt, Fields(spec.observation)
        # A robot that does not know its start must be localised before its goal means anything.
        self.goal_frame = "odom" if scene.odometry.start_known else "map"
        # A lidar at the robot's own origin needs no transform, and so no tf, to be placed.
        placed = any(self.lidar.mount) or self.lidar.upside_down
        self.scan_frame = "laser" if placed else "base_link"

    @staticmethod
    def bridged(scene: RoverScene, rate: float | None) -> RoverScene:
        """Return the scene with a step for each scan, and none of what only a table needs."""
        if scene.robots > 1:
            raise BadInput(f"{scene.name} has {scene.robots} robots, and a bridge drives one alone")
        dt = 1 / rate if rate else scene.dt / steps_in(scene.dt, SCAN_PERIOD)
        delay, finer = scene.delay, scene.dt / dt
        if isinstance(delay, Uniform):
            delay = replace(delay, uniform=tuple(round(steps * finer) for steps in delay.uniform))
        else:
            delay = round(delay * finer)
        plain: Data = {"abstraction": Declaration(), "abstractions": {}, "train": {}}
        return replace(scene, dt=dt, delay=delay, cell_moves=False, **plain)

    def began(self, stamp: int, look: Data) -> Messages:
        """Return what holds for a whole episode: the lidar's mount, and any goal."""
        mount, flipped = self.lidar.mount, self.lidar.upside_down
        messages = {"tf_static": _transforms(stamp, "base_link", "laser", mount, flipped)}
        if look["goal"] is not None:
            x, y = look["goal"]
            messages["goal_pose"] = _pose_stamped(stamp, self.goal_frame, x, y, 0.0)
        return messages

    def sensed(self, stamp: int, observation: Floats, look: Data) -> Messages:
        """The scan comes last, so that whoever acts on it has the odometry of the same instant."""
        pose = self._read(observation, "x", "y", "heading")
        twist = _twist(*self._read(observation, "speed", "turn_rate"))
        odometry = {
            "header": _header(stamp, "odom"),
            "child_frame_id": "base_link",
            "pose": {"pose": _pose(*pose), "covariance": NO_COVARIANCE},
            "twist": {"twist": twist, "covariance": NO_COVARIANCE},
        }
        return {
            "true_pose": _pose_stamped(stamp, "map", *look["pose"]),
            "tf": _transforms(stamp, "odom", "base_link", pose),
            "odom": ("nav_msgs/msg/Odometry", odometry),
            "scan": ("sensor_msgs/msg/LaserScan", self._scan(stamp, observation, look)),
        }

    def commanded(self, command: Floats) -> Messages:
        return {"cmd_vel": ("geometry_msgs/msg/Twist", _twist(*command.tolist()))}

    def clock(self, stamp: int) -> Messages:
        return {"clock": ("rosgraph_msgs/msg/Clock", {"clock": _time(stamp)})}

    def _scan(self, stamp: int, observation: Floats, look: Data) -> Data:
        lidar = self.lidar
        ranges = lidar.as_reported(self.fields.read(observation, "ranges"), look["ranges"])
        angles = lidar.angles() - lidar.facing()
        if lidar.upside_down:
            angles, ranges = -angles[::-1], ranges[::-1]
        angles += lidar.view_centre
        return {
            "header": _header(stamp, self.scan_frame),
            "angle_min": float(angles[0]),
            "angle_max": float(angles[-1]),
            "angle_increment": float(angles[1] - angles[0]),
            "time_increment": 0.0,
            "scan_time": self.dt,
            "range_min": lidar.min_range,
            "range_max": lidar.range,
            "ranges": ranges.tolist(),
            "intensities": [],
        }

    def _read(self, observation: Floats, *names: str) -> list[float]:
        return [float(self.fields.read(observation, name)) for name in names]


def _time(stamp: int) -> Data:
    return {"sec": stamp // 10**9, "nanosec": stamp % 10**9}


def _header(stamp: int, frame: str) -> Data:
    return {"stamp": _time(stamp), "frame_id": frame}


def _vector(x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Data:
    return {"x": float(x), "y": float(y), "z": float(z)}


def _quaternion(yaw: float, upside_down: bool = False) -> Data:
    if upside_down:  # half a turn about its own x
        return _vector(math.cos(yaw / 2), math.sin(yaw / 2)) | {"w": 0.0}
    return _vector(z=math.sin(yaw / 2)) | {"w": math.cos(yaw / 2)}


def _twist(speed: float, turn_rate: float) -> Data:
    return {"linear": _vector(x=speed), "angular": _vector(z=turn_rate)}


def _pose(x: float, y: float, yaw: float) -> Data:
    return {"position": _vector(x, y), "orientation": _quaternion(yaw)}


def _pose_stamped(stamp: int, frame: str, *pose: float) -> tuple[str, Data]:
    return "geometry_msgs/msg/PoseStamped", {"header": _header(stamp, frame), "pose": _pose(*pose)}


def _transforms(
    stamp: int, parent: str, child: str, pose: Sequence[float], upside_down: bool = False
) -> tuple[str, Data]:
    x, y, yaw = pose
    transform = {
        "header": _header(stamp, parent),
        "child_frame_id": child,
        "transform": {"translation": _vector(x, y), "rotation": _quaternion(yaw, upside_down)},
    }
    return "tf2_msgs/msg/TFMessage", {"transforms": [transform]}
