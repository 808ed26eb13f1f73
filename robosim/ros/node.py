#!/usr/bin/env python3
"""A ROS 2 node that drives a robot by a policy from `robosim export`.

It reads scan, odom and goal_pose, and publishes cmd_vel. It needs only numpy and ROS 2's own
Python packages, so copy it to the robot beside the policy:

    python3 policy_node.py policy.py --ros-args -r scan:=/front/scan
"""

import argparse
import functools
import importlib.util
import math
import os
import signal
import sys
import time
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any, NamedTuple

Command = tuple[float, float]  # m/s ahead, and rad/s to the left
STOP = (0.0, 0.0)
TICK = 0.05  # seconds between looks at the age of the last scan and odometry
MOST_LAG = 1.0  # seconds by which a scan's or a transform's stamp may trail the odometry's
LAST_STOPS = 5  # sent after a goal is done with, before cmd_vel is left to others
ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}
BODY_FRAMES = ("base_link", "base_footprint")  # REP 105 and 120
# These heed ROS's setting for discovery, unless one of the settings below overrules it.
LOCAL_MIDDLEWARES = ("rmw_fastrtps_cpp", "rmw_fastrtps_dynamic_cpp", "rmw_cyclonedds_cpp")
FAST_DDS_FILES = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"
DDS_SETTINGS = (
    "CYCLONEDDS_URI",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "ROS2_EASY_MODE",
)


class Pose(NamedTuple):
    """Of one frame within another, on the floor."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    stamp: float = 0.0  # 0 if it never changes
    up: float = 1.0  # the height of its z axis: 1 if it is upright, and -1 if upside down

    def outer(self, x: float, y: float) -> tuple[float, float]:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return self.x + cos * x - sin * y, self.y + sin * x + cos * y

    def inner(self, x: float, y: float) -> tuple[float, float]:
        return Pose(yaw=-self.yaw).outer(x - self.x, y - self.y)


class Halt(Exception):
    """A reason not to drive."""


class Pilot:
    """Takes messages, and returns what to publish, if anything. `now` is by a steady clock.

    `lookup(parent, child)` gives the latest transform between two frames, or None.
    """

    def __init__(self, options: argparse.Namespace, lookup: Callable[[str, str], Any]) -> None:
        self.options, self.timeout, self.lookup = options, options.timeout, lookup
        self.policy = options.Policy()
        self.policy.goal_radius = options.goal_radius or self.policy.goal_radius
        self._trained_mount = Pose(*self.policy.mount)
        self.axle = (0.0, 0.0)  # in the odometry's child frame; the policy measures from here
        self.wanders = self.policy.goal_radius is None
        self.status = "waiting for a scan" if self.wanders else "waiting for a goal"
        self.odometry: Any = None
        self._goal: tuple[str, float, float] | None = None  # its frame, x and y
        self._heard = {"scan": -math.inf, "odometry": -math.inf}
        self._scanned = self._decided = -math.inf  # the stamps of two scans
        self._command: Command | None = None  # None unless it is driving
        self._stops_owed = 0

    def on_odometry(self, odometry: Any, now: float) -> None:
        pose, twist = odometry.pose.pose, odometry.twist.twist
        numbers = *pose_of(pose.position, pose.orientation), twist.linear.x, twist.angular.z
        stamp = seconds(odometry.header)
        frozen = stamp and self.odometry and stamp == seconds(self.odometry.header)
        if all(map(math.isfinite, numbers)) and not frozen:
            self.odometry, self._heard["odometry"] = odometry, now

    def on_goal(self, goal: Any) -> None:
        self._goal = goal.header.frame_id.lstrip("/"), goal.pose.position.x, goal.pose.position.y
        self._command, self._stops_owed = None, LAST_STOPS

    def on_scan(self, scan: Any, now: float) -> Command | None:
        stamp = seconds(scan.header) or now
        if stamp == self._scanned:  # a driver that has hung may repeat its last scan
            return None
        period, self._scanned, self._heard["scan"] = abs(stamp - self._scanned), stamp, now
        if not (self._goal or self.wanders):
            return self._owed_stop()
        try:
            self._check_ages(now)
            self._check_lag(seconds(scan.header), "the scan")
            self._follow_mount(scan.header.frame_id.lstrip("/"))
            goal = None if self.wanders else self._goal_ahead()
            if self._command is None:
                self.policy.reset()
            # A choice is held for about the policy's own step, however fast scans come.
            if self._command is None or abs(stamp - self._decided) + period > 1.1 * self.policy.dt:
                self._command, self._decided = self._decide(scan, goal), stamp
        except Halt as halt:
            return self._stop(halt)
        self.status = f"stopped: {self.policy.stopped}" if self.policy.stopped else "driving"
        for setting, flag in (("no_return", "--no-return"), ("open_space", "--open-space")):
            if setting in self.status:
                self.status += f" (this node's {flag})"
        return self._command

    def on_tick(self, now: float) -> Command | None:
        try:
            self._check_ages(now)
        except Halt as halt:
            return self._stop(halt) if self._goal or self.wanders else self._owed_stop()
        return None

    def _check_ages(self, now: float) -> None:
        for name, heard in self._heard.items():
            if now - heard > self.timeout:
                raise Halt(f"there has been no new {name} for {self.timeout:g} s")

    def _check_lag(self, stamp: float, what: str) -> None:
        """Stamps are compared with each other, since this computer's clock may not be theirs."""
        present = seconds(self.odometry.header)
        if stamp and present and present - stamp > MOST_LAG:
            raise Halt(f"{what} is stamped more than {MOST_LAG:g} s before the odometry")

    def _goal_ahead(self) -> tuple[float, float]:
        """Return how far the goal is ahead and to the left. Arriving ends it."""
        assert self._goal
        (frame, x, y), odometry = self._goal, self.odometry
        fixed, body = odometry.header.frame_id.lstrip("/"), odometry.child_frame_id.lstrip("/")
        robot = pose_of(odometry.pose.pose.position, odometry.pose.pose.orientation)
        if frame in (fixed, ""):
            self._goal = fixed, x, y
        elif (mount := self._transform(body, frame)) and not mount.stamp:
            # The frame rides on the robot, and a goal left in it would never come nearer.
            x, y = robot.outer(*mount.outer(x, y))
            self._goal = fixed, x, y
        elif place := self._transform(fixed, frame):
            self._check_lag(place.stamp, f"the transform to the goal's frame {frame!r}")
            x, y = place.outer(x, y)
        else:
            raise Halt(f"there is no transform from {fixed!r} to the goal's frame {frame!r}")
        ahead, left = self._axle_pose().inner(x, y)
        if not self.policy.goal_radius < (distance := math.hypot(ahead, left)) < math.inf:
            self._goal = None
            raise Halt("reached the goal" if distance < math.inf else "the goal is not a number")
        return ahead, left

    def _transform(self, parent: str, child: str) -> Pose | None:
        if parent == child:
            return Pose()
        if not (parent and child) or (found := self.lookup(parent, child)) is None:
            return None
        return pose_of(found.transform.translation, found.transform.rotation, seconds(found.header))

    def _axle_pose(self) -> Pose:
        body = pose_of(self.odometry.pose.pose.position, self.odometry.pose.pose.orientation)
        return Pose(*body.outer(*self.axle), body.yaw)

    def _follow_mount(self, frame: str) -> None:
        """Tell the policy where the lidar is (by --mount, or else tf) and which way up (by tf)."""
        body = self.odometry.child_frame_id.lstrip("/")
        found = self._transform(body, frame) if frame else None
        if found and not abs(found.up) > 0.9:
            raise Halt(f"the scan's frame {frame!r} is not level")
        if self.options.mount:
            mount = Pose(*self.options.mount)
        elif not found:
            raise Halt(
                f"there is no transform from {body!r} to the scan's frame {frame!r}; publish one, "
                "or give --mount"
            )
        elif frame != body and frame not in BODY_FRAMES and self._is_off_the_axle(found):
            mount = self._trained_mount._replace(yaw=found.yaw)
        else:
            mount = found
        self.policy.mount = mount[:3]
        if found:
            self.policy.upside_down = found.up < 0
            self.axle = found.x - mount.x, found.y - mount.y

    def _is_off_the_axle(self, found: Pose) -> bool:
        """Return whether tf must be measuring the lidar's place from somewhere else than the axle.

        That is so if it puts the lidar off the robot, or ahead of or behind where the robot's file
        had it.
        """
        trained, radius = self._trained_mount, self.policy.fields["ranges"].radius
        if math.hypot(*found[:2]) > max(radius, math.hypot(*trained[:2])) + 0.01:
            return True
        turn = math.remainder(found.yaw - trained.yaw, math.tau)
        return self.policy.mount_from_file and math.hypot(found.y - trained.y, turn) < 0.01

    def _decide(self, scan: Any, goal: tuple[float, float] | None) -> Command:
        twist = self.odometry.twist.twist
        try:
            speed, turn = self.policy.drive(
                scan.ranges,
                scan.angle_min,
                scan.angle_increment,
                goal=goal,
                speed=twist.linear.x,
                turn_rate=twist.angular.z,
                range_min=scan.range_min,
                range_max=scan.range_max or math.inf,
                pose=self._axle_pose()[:3],
            )
        except ValueError as error:
            raise Halt(f"the policy cannot drive: {error}") from None
        return float(speed), float(turn)

    def _stop(self, halt: Halt) -> Command:
        self.status, self._command = f"stopped: {halt}", None
        return STOP

    def _owed_stop(self) -> Command | None:
        if not self._stops_owed:
            return None
        self._stops_owed -= 1
        return STOP


def seconds(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec / 1e9


def pose_of(place: Any, q: Any, stamp: float = 0.0) -> Pose:
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return Pose(place.x, place.y, yaw, stamp, q.w**2 + q.z**2 - q.x**2 - q.y**2)


def keep_to_this_computer(environment: MutableMapping[str, str], middleware: str) -> None:
    """Confine ROS, whose default is to talk to the whole subnet, or raise why that cannot be."""
    causes = [f"{name} is set" for name in DDS_SETTINGS if environment.get(name)]
    causes += [f"{name} is in this folder" for name in FAST_DDS_FILES if Path(name).exists()]
    if middleware not in LOCAL_MIDDLEWARES:
        causes.append(f"the middleware is {middleware}")
    if causes:
        raise ValueError(
            f"{causes[0]}, so ROS may reach other computers. Change that, or give --network"
        )
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") in ("foxy", "galactic", "humble"):  # later ones complain of it
        environment["ROS_LOCALHOST_ONLY"] = "1"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        environment.pop(name, None)


class Topics:
    """Joins a pilot to ROS."""

    def __init__(self, node: Any, options: argparse.Namespace) -> None:
        from geometry_msgs.msg import PoseStamped
        from nav_msgs.msg import Odometry
        from rclpy.qos import QoSProfile, ReliabilityPolicy
        from sensor_msgs.msg import LaserScan

        self.node, self.pilot = node, Pilot(options, tf_lookup(node))
        self._publisher: Any = None
        self._advertise(options.stamped)
        self._said, self._ticked = "", 0.0
        self._axle = self.pilot.axle
        # Sensor-data QoS hears any publisher. With no queue, it never acts on a backlog.
        latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        pilot, now = self.pilot, time.monotonic
        node.create_subscription(PoseStamped, "goal_pose", pilot.on_goal, 1)
        node.create_subscription(
            Odometry, "odom", lambda odometry: pilot.on_odometry(odometry, now()), latest
        )
        node.create_subscription(
            LaserScan, "scan", lambda scan: self.send(pilot.on_scan(scan, now())), latest
        )

    def tick(self) -> None:
        if (now := time.monotonic()) - self._ticked < TICK / 2:
            return
        self._ticked = now
        self.send(self.pilot.on_tick(now))
        if not self._stamped:
            listeners = self.node.get_subscriptions_info_by_topic(self._publisher.topic_name)
            if any(listener.topic_type.endswith("/TwistStamped") for listener in listeners):
                self._advertise(stamped=True)

    def send(self, command: Command | None) -> None:
        if command:
            message = self._publisher.msg_type()
            twist = message.twist if self._stamped else message
            twist.linear.x, twist.angular.z = command
            # A base times out by the stamp, and takes 0 for its own time. Our clock may be ahead.
            if self._stamped:
                message.header.frame_id = getattr(self.pilot.odometry, "child_frame_id", "")
            self._publisher.publish(message)
        if self._said != self.pilot.status:
            self._said = self.pilot.status
            self.node.get_logger().info(self._said)
        if math.dist(self._axle, self.pilot.axle) > 0.02:
            self._axle = x, y = self.pilot.axle
            self.node.get_logger().info(
                f"the axle is taken to be at x {x:.2f}, y {y:.2f} in the robot's frame; --mount "
                "gives the lidar's place from the axle"
            )

    def _advertise(self, stamped: bool) -> None:
        from geometry_msgs.msg import Twist, TwistStamped

        if self._publisher:
            self.node.destroy_publisher(self._publisher)
        self._stamped = stamped
        self._publisher = self.node.create_publisher(
            TwistStamped if stamped else Twist, "cmd_vel", 1
        )


def tf_lookup(node: Any) -> Callable[[str, str], Any]:
    """Without tf2, goals must be in one of the odometry's frames, and the lidar needs --mount."""
    try:
        import tf2_ros
    except ImportError:
        return lambda parent, child: None
    from rclpy.time import Time

    listener = tf2_ros.TransformListener(tf2_ros.Buffer(), node)

    def lookup(parent: str, child: str) -> Any:
        try:
            return listener.buffer.lookup_transform(parent, child, Time())
        except tf2_ros.TransformException:
            return None

    return lookup


def imported(path: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location("policy", path)
    sys.modules["policy"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def options_of(words: list[str]) -> argparse.Namespace:
    def positive(text: str) -> float:
        if not 0 < float(text) < math.inf:
            raise ValueError(text)
        return float(text)

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    add = parser.add_argument
    add("policy", help="the policy.py that `robosim export` wrote")
    add("--timeout", type=positive, default=0.35, help="seconds without a scan or odometry [0.35]")
    add("--goal-radius", type=positive, help="metres within which it has arrived [as trained]")
    add("--mount", type=float, nargs=3, metavar=("X", "Y", "YAW"), help="the lidar's [by tf]")
    add("--no-return", type=float, default=math.inf, help="what a miss reads [inf]")
    add("--open-space", action="store_true", help="drive on though a scan has no echo at all")
    add("--stamped", action="store_true", help="publish TwistStamped, even if nobody asks for it")
    add("--network", action="store_true", help="let ROS talk to other computers")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="ROS's own, which come last")
    options = parser.parse_args(words)
    if not (Path(options.policy).is_file() and options.policy.endswith(".py")):
        parser.error(f"{options.policy} is no Python file; `robosim export` writes one")
    options.Policy = getattr(imported(options.policy), "Policy", None)
    if not hasattr(options.Policy, "drive"):
        parser.error(f"{options.policy} has no Policy that drives a rover")
    if not hasattr(options.Policy, "mount_from_file"):
        parser.error(f"{options.policy} is from an earlier robosim; export its run again")
    options.Policy = functools.partial(
        options.Policy, no_return=options.no_return, open_space=options.open_space
    )
    if options.goal_radius and options.Policy().goal_radius is None:
        parser.error("--goal-radius: this policy takes no goal")
    if not all(map(math.isfinite, options.mount or ())):
        parser.error("--mount: expected three finite numbers")
    return options


def main() -> None:
    options = options_of(sys.argv[1:])
    try:
        import rclpy
    except ImportError as error:
        sys.exit(f"{error}: source ROS 2's setup script, and run this with ROS's own Python")
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    if not options.network:
        try:
            keep_to_this_computer(os.environ, rclpy.get_rmw_implementation_identifier())
        except ValueError as error:
            sys.exit(str(error))
    # ROS's handlers would close the topics before the last stop could be sent.
    ended: list[int] = []
    for name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"} & vars(signal).keys():
        signal.signal(getattr(signal, name), lambda number, _: ended.append(number))
    try:
        rclpy.init(
            args=["--ros-args", *options.ros_args], signal_handler_options=SignalHandlerOptions.NO
        )
    except RuntimeError as error:
        sys.exit(f"ROS cannot start: {error}")
    node = rclpy.create_node("robosim_policy", automatically_declare_parameters_from_overrides=True)
    if strays := node.get_parameters_by_prefix("").keys() - ROS_PARAMETERS:
        sys.exit(f"there is no parameter {min(strays)}; --help lists this node's flags")
    topics = Topics(node, options)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    if not options.network:
        node.get_logger().info("listening on this computer only; --network reaches others")
    try:
        while not ended:
            executor.spin_once(TICK)
            topics.tick()
    finally:
        for _ in range(LAST_STOPS):
            topics.send(STOP)
            time.sleep(TICK)
        node.destroy_node()
        rclpy.shutdown()


if __name__ == "__main__":
    main()
