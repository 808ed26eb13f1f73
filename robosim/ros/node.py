#!/usr/bin/env python3
"""A ROS 2 node that drives a robot by a policy from `robosim export`.

It reads scan, odom and goal_pose, and publishes cmd_vel. It needs only numpy and ROS 2's own
Python packages, so copy it to the robot beside the policy:

    python3 policy_node.py policy.py --ros-args -r scan:=/front/scan
"""

import argparse
import importlib.util
import math
import os
import signal
import sys
import time
from collections.abc import Callable, MutableMapping
from typing import Any, NamedTuple

Command = tuple[float, float]  # m/s ahead, and rad/s to the left
STOP = (0.0, 0.0)
TICK = 0.05  # seconds between looks at the age of the last scan and odometry
MOST_LAG = 1.0  # seconds by which a scan's or a transform's stamp may trail the odometry's
LAST_STOPS = 5  # sent after a goal is done with, before cmd_vel is left to others
ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}


class Pose(NamedTuple):
    """Of one frame within another, on the floor."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    stamp: float = 0.0  # 0 if it never changes
    upright: bool = True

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
        self._mount = options.mount
        self.policy = self._new_policy()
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
            goal = None if self.wanders else self._goal_ahead()
            way = self._follow_mount(scan.header.frame_id.lstrip("/"))
            if self._command is None:
                self.policy.reset()
            # A choice is held for about the policy's own step, however fast scans come.
            if self._command is None or abs(stamp - self._decided) + period > 1.1 * self.policy.dt:
                self._command, self._decided = self._decide(scan, way, goal), stamp
        except Halt as halt:
            return self._stop(halt)
        self.status = f"stopped: {self.policy.stopped}" if self.policy.stopped else "driving"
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
        ahead, left = robot.inner(x, y)
        if not self.policy.goal_radius < (distance := math.hypot(ahead, left)) < math.inf:
            self._goal = None
            raise Halt("reached the goal" if distance < math.inf else "the goal is not a number")
        return ahead, left

    def _transform(self, parent: str, child: str) -> Pose | None:
        if parent == child:
            return Pose()
        if not (parent and child) or (it := self.lookup(parent, child)) is None:
            return None
        return pose_of(it.transform.translation, it.transform.rotation, seconds(it.header))

    def _follow_mount(self, frame: str) -> int:
        """Take the lidar's place from tf, if it is there. Return -1 for one that is upside down."""
        body = self.odometry.child_frame_id.lstrip("/")
        mount = None if frame == body else self._transform(body, frame)
        if self.options.mount or not mount:
            return 1
        if self._mount is None or math.dist(self._mount, mount[:3]) > 0.01:
            self._mount = mount[:3]
            self.policy, self._command = self._new_policy(), None
        return 1 if mount.upright else -1

    def _new_policy(self) -> Any:
        policy = (
            self.options.Policy(mount=tuple(self._mount)) if self._mount else self.options.Policy()
        )
        policy.goal_radius = self.options.goal_radius or policy.goal_radius
        return policy

    def _decide(self, scan: Any, way: int, goal: tuple[float, float] | None) -> Command:
        twist = self.odometry.twist.twist
        try:
            speed, turn = self.policy.drive(
                scan.ranges,
                way * scan.angle_min,
                way * scan.angle_increment,
                goal=goal,
                speed=twist.linear.x,
                turn_rate=twist.angular.z,
                range_min=scan.range_min,
                range_max=scan.range_max or math.inf,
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
    return Pose(place.x, place.y, yaw, stamp, q.x**2 + q.y**2 <= q.w**2 + q.z**2)


def keep_to_this_computer(environment: MutableMapping[str, str]) -> None:
    """ROS's own default, which its setup script exports, is to talk to the whole subnet."""
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") == "humble":  # later releases complain of this one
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
        # Sensor-data QoS hears any publisher. With no queue, it never acts on a backlog.
        latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        pilot, now = self.pilot, time.monotonic
        node.create_subscription(PoseStamped, "goal_pose", pilot.on_goal, 1)
        node.create_subscription(Odometry, "odom", lambda it: pilot.on_odometry(it, now()), latest)
        node.create_subscription(
            LaserScan, "scan", lambda it: self.send(pilot.on_scan(it, now())), latest
        )

    def tick(self) -> None:
        if (now := time.monotonic()) - self._ticked < TICK / 2:
            return
        self._ticked = now
        self.send(self.pilot.on_tick(now))
        if not self._stamped:
            listeners = self.node.get_subscriptions_info_by_topic(self._publisher.topic_name)
            if any(it.topic_type.endswith("/TwistStamped") for it in listeners):
                self._advertise(stamped=True)

    def send(self, command: Command | None) -> None:
        if command:
            message = self._publisher.msg_type()
            twist = message.twist if self._stamped else message
            twist.linear.x, twist.angular.z = command
            if self._stamped:
                message.header.stamp = self.node.get_clock().now().to_msg()
                message.header.frame_id = getattr(self.pilot.odometry, "child_frame_id", "")
            self._publisher.publish(message)
        if self._said != self.pilot.status:
            self._said = self.pilot.status
            self.node.get_logger().info(self._said)

    def _advertise(self, stamped: bool) -> None:
        from geometry_msgs.msg import Twist, TwistStamped

        if self._publisher:
            self.node.destroy_publisher(self._publisher)
        self._stamped = stamped
        self._publisher = self.node.create_publisher(
            TwistStamped if stamped else Twist, "cmd_vel", 1
        )


def tf_lookup(node: Any) -> Callable[[str, str], Any]:
    """Without tf2, goals must be in one of the odometry's two frames."""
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
    add("--mount", type=float, nargs=3, metavar=("X", "Y", "YAW"), help="the lidar's [from tf]")
    add("--stamped", action="store_true", help="publish TwistStamped, even if nobody asks for it")
    add("--network", action="store_true", help="let ROS talk to other computers")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="ROS's own, which come last")
    options = parser.parse_args(words)
    if not (os.path.isfile(options.policy) and options.policy.endswith(".py")):  # noqa: PTH113
        parser.error(f"{options.policy} is no Python file; `robosim export` writes one")
    options.Policy = getattr(imported(options.policy), "Policy", None)
    if not hasattr(options.Policy, "drive"):
        parser.error(f"{options.policy} has no Policy that drives a rover")
    if options.goal_radius and options.Policy().goal_radius is None:
        parser.error("--goal-radius: this policy takes no goal")
    if not all(map(math.isfinite, options.mount or ())):
        parser.error("--mount: expected three finite numbers")
    return options


def main() -> None:
    options = options_of(sys.argv[1:])
    if not options.network:
        keep_to_this_computer(os.environ)
    try:
        import rclpy
    except ImportError as error:
        sys.exit(f"{error}: source ROS 2's setup script, and run this with ROS's own Python")
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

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
