"""The node's pilot, with no ROS: what it hands to a policy, and when it stops."""

import ast
import math
from pathlib import Path
from types import SimpleNamespace as Message

import pytest
from driving import ROOT

import robosim
from robosim.api.bridging import write_node
from robosim.ros import node
from robosim.ros.node import STOP, Pilot, keep_to_this_computer, options_of

GO = (0.2, 0.1)


class Policy:
    """Always drives, and keeps what it was told."""

    dt, goal_radius, stopped = 0.5, 0.25, ""

    mount, mount_from_file, upside_down = (0.05, 0.0, 0.0), False, False

    def __init__(self):
        self.calls, self.fields = [], {"ranges": Message(radius=0.2)}

    def reset(self):
        pass

    def drive(self, ranges, angle_min, angle_increment, **more):
        self.calls.append(Message(angles=(angle_min, angle_increment), **more))
        return GO


def header(time, frame):
    return Message(stamp=Message(sec=int(time), nanosec=round(time % 1 * 1e9)), frame_id=frame)


def turned(yaw):
    return Message(x=0, y=0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))


def transform(time, x, y, rotation):
    place = Message(translation=Message(x=x, y=y), rotation=rotation)
    return Message(header=header(time, ""), transform=place)


class Robot:
    """Stands at (1, 2) and faces north. Its stamps are 1000 s off the pilot's clock."""

    def __init__(self, policy=Policy, mount=None):
        options = Message(Policy=policy, timeout=0.35, mount=mount, goal_radius=None)
        self.frames, self.now, self.x, self.y = {}, 0.0, 1.0, 2.0
        self.frames["base_footprint", "laser"] = transform(0, 0.05, 0, turned(0))
        self.scan_frame = "laser"
        self.beams = {"ranges": [1, 1], "angle_min": -1, "angle_increment": 2}
        self.pilot = Pilot(options, lambda *pair: self.frames.get(pair))

    def goal(self, x, y, frame="odom"):
        pose = Message(position=Message(x=x, y=y))
        self.pilot.on_goal(Message(header=header(0, frame), pose=pose))
        return self

    def after(self, seconds=0.1, scan=True, odometry=True, lag=0.0):
        self.now += seconds
        pose = Message(position=Message(x=self.x, y=self.y), orientation=turned(math.pi / 2))
        message = Message(
            header=header(1000 + self.now, "odom"),
            child_frame_id="base_footprint",
            pose=Message(pose=pose),
            twist=Message(twist=Message(linear=Message(x=0.3), angular=Message(z=-0.4))),
        )
        if odometry:
            self.pilot.on_odometry(message, self.now)
        if not scan:
            return self.pilot.on_tick(self.now)
        taken = header(1000 + self.now - lag, self.scan_frame)
        sweep = Message(header=taken, range_min=0.1, range_max=4, **self.beams)
        return self.pilot.on_scan(sweep, self.now)

    @property
    def told(self):
        return self.pilot.policy.calls[-1]


def test_it_is_silent_until_it_has_a_goal_and_soon_after_reaching_it():
    robot = Robot()
    assert [robot.after(), robot.after(1, scan=False)] == [None, None]

    assert robot.goal(0, 5).after() == GO
    assert robot.told.goal == pytest.approx((3, 1))
    assert (robot.told.speed, robot.told.turn_rate) == (0.3, -0.4)

    robot.x, robot.y = 0.1, 4.8
    assert [robot.after() for _ in range(8)] == [STOP] * 6 + [None] * 2
    assert "reached" in robot.pilot.status


@pytest.mark.parametrize(("period", "scans"), [(0.025, 21), (0.1, 5), (0.2, 2), (0.3, 1)])
def test_a_choice_lasts_about_the_policys_step(period, scans):
    robot = Robot().goal(0, 5)
    robot.pilot.policy.dt = 0.49

    commands = [robot.after(period) for _ in range(10 * scans)]

    assert set(commands) == {GO}
    assert len(robot.pilot.policy.calls) == 10


@pytest.mark.parametrize("lost", ["scan", "odometry"])
def test_it_stops_when_a_topic_ceases_and_goes_on_when_it_returns(lost):
    robot = Robot().goal(0, 5)
    robot.after()

    commands = [robot.after(0.1, **{lost: False}) for _ in range(5)]

    assert [it == STOP for it in commands] == [False, False, False, True, True]
    assert lost in robot.pilot.status
    assert robot.after() == GO


def test_a_repeated_scan_is_not_a_new_one():
    robot = Robot().goal(0, 5)
    robot.after(1)

    assert [robot.after(0.25, lag=lag) for lag in (0.25, 0.5)] == [None, None]
    assert robot.after(0, scan=False) == STOP


def test_scans_that_come_late_and_odometry_that_is_no_number_stop_it():
    late, lost = Robot().goal(0, 5), Robot().goal(0, 5)
    lost.x = math.nan

    assert [late.after(lag=1.5), lost.after(), Robot().goal(math.nan, 0).after()] == [STOP] * 3


def test_a_goal_on_a_map_follows_tf_until_that_is_lost():
    robot = Robot().goal(2, 0, "map")
    assert robot.after() == STOP and "'map'" in robot.pilot.status

    robot.frames["odom", "map"] = transform(1000, 4, 1, turned(math.pi / 2))  # so it is at (4, 3)
    assert robot.after() == GO
    assert robot.told.goal == pytest.approx((1, -3))

    assert robot.after(1) == STOP and "'map'" in robot.pilot.status


@pytest.mark.parametrize("frame", ["base_footprint", "/base_link"])
def test_a_goal_given_on_the_robot_stays_where_it_was(frame):
    robot = Robot().goal(2, 0, frame)
    robot.frames["base_footprint", "base_link"] = transform(0, 0, 0, turned(0))
    robot.after()

    robot.y += 1.5
    robot.after(1)

    assert robot.told.goal == pytest.approx((0.5, 0))


@pytest.mark.parametrize("mount", [None, (0.1, 0, math.pi)])
def test_a_lidar_that_faces_back_and_hangs_upside_down_is_allowed_for(mount):
    robot = Robot(mount=mount).goal(0, 5)
    robot.frames["base_footprint", "laser"] = transform(0, 0.1, 0, Message(x=0, y=1, z=0, w=0))

    robot.after()

    assert robot.pilot.policy.mount == pytest.approx((0.1, 0, math.pi))
    assert robot.pilot.policy.upside_down and robot.told.angles == (-1, 2)


def test_with_no_transform_to_the_lidar_it_drives_only_by_a_given_mount():
    lost, told = Robot().goal(0, 5), Robot(mount=(0, 0, 1.5)).goal(0, 5)
    lost.frames.clear(), told.frames.clear()

    assert lost.after() == STOP and "--mount" in lost.pilot.status
    assert told.after() == GO and told.pilot.policy.mount == (0, 0, 1.5)


def test_a_scan_that_is_not_level_stops_it():
    robot, pitched = Robot().goal(0, 5), Message(x=0, y=math.sin(0.4), z=0, w=math.cos(0.4))
    robot.frames["base_footprint", "laser"] = transform(0, 0, 0, pitched)

    assert robot.after() == STOP and "level" in robot.pilot.status


@pytest.mark.parametrize("frame", ["base_footprint", "base_link"])
def test_a_merged_scan_in_the_robots_own_frame_has_no_mount(frame):
    trained = {"mount": (0.1, 0, 0), "upside_down": True, "mount_from_file": True}
    robot = Robot(type("Trained", (Policy,), trained)).goal(0, 5)
    robot.scan_frame = frame
    robot.frames["base_footprint", "base_link"] = transform(0, 0, 0, turned(0))

    assert robot.after() == GO
    assert robot.pilot.policy.mount == (0, 0, 0) and not robot.pilot.policy.upside_down


@pytest.mark.parametrize(
    ("axle", "from_file", "mount"),
    [(0.35, False, None), (0.1, True, None), (-0.1, True, None), (0.1, False, (0.05, 0, 0))],
)
def test_the_lidar_and_the_goal_are_measured_from_the_axle(axle, from_file, mount):
    robot = Robot(type("Trained", (Policy,), {"mount_from_file": from_file}), mount).goal(0, 5)
    robot.frames["base_footprint", "laser"] = transform(0, axle + 0.05, 0, turned(0))

    robot.after()

    assert robot.pilot.policy.mount == pytest.approx((0.05, 0, 0))
    assert robot.told.goal == pytest.approx((3 - axle, 1))
    assert robot.told.pose == pytest.approx((1, 2 + axle, math.pi / 2))


def test_a_stamped_command_leaves_the_time_to_the_base():
    twist = Message(linear=Message(), angular=Message())
    message, sent = Message(header=header(0, ""), twist=twist), []
    topics = object.__new__(node.Topics)  # with no clock to read
    topics.pilot, topics._stamped, topics._axle = Robot().pilot, True, (0, 0)
    topics._said = topics.pilot.status
    topics._publisher = Message(msg_type=lambda: message, publish=sent.append)

    topics.send(GO)

    assert node.seconds(sent[0].header) == 0 and sent[0].twist.linear.x == GO[0]


def test_a_policy_with_no_goal_drives_at_once():
    robot = Robot(type("Wanderer", (Policy,), {"goal_radius": None}))

    assert (robot.after(), robot.told.goal, robot.after(1, scan=False)) == (GO, None, STOP)


def test_ros_is_kept_to_this_computer_whatever_its_setup_script_said():
    environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_STATIC_PEERS": "robot"}

    keep_to_this_computer(environment, "rmw_fastrtps_cpp")

    assert environment == {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


@pytest.mark.parametrize(
    ("setting", "middleware"),
    [
        ("", "rmw_zenoh_cpp"),
        ("CYCLONEDDS_URI", "rmw_cyclonedds_cpp"),
        ("FASTRTPS_DEFAULT_PROFILES_FILE", "rmw_fastrtps_cpp"),
    ],
)
def test_it_asks_for_network_where_ros_might_not_keep_to_this_computer(setting, middleware):
    with pytest.raises(ValueError, match=f"{setting or middleware}.*--network"):
        keep_to_this_computer({setting: "peers.xml"}, middleware)


def test_the_nodes_flags_reach_an_exported_policy_and_its_advice_names_them(address, tmp_path):
    run = robosim.load(ROOT / "tests/stored/format-1/arena-run", connect=address)
    file, outcomes = run.export(tmp_path / "policy.py").file, []

    for flags in ([], ["--no-return", "0"], ["--no-return", "0", "--open-space"]):
        robot = Robot(options_of([file, *flags]).Policy).goal(1, 5)
        robot.beams |= {"ranges": [0.0] * 360, "angle_increment": math.radians(1)}
        outcomes.append((robot.after() == STOP, robot.pilot.status.split()[-1]))

    assert outcomes == [(True, "--no-return)"), (True, "--open-space)"), (False, "driving")]


@pytest.mark.parametrize(
    ("words", "cause"),
    [([], "no Policy that drives"), (["--timeout", "nan"], "--timeout"), (["--tmeout"], "tmeout")],
)
def test_the_node_refuses_bad_arguments(words, cause, tmp_path, capsys):
    (tmp_path / "policy.py").write_text("class Policy: ...")

    with pytest.raises(SystemExit):
        options_of([str(tmp_path / "policy.py"), *words])

    assert cause in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("name", ["node.py", "relay.py"])
def test_what_runs_under_ros_suits_humbles_python_and_needs_no_robosim(name):
    tree = ast.parse(
        Path(node.__file__).with_name(name).read_text("utf-8"), feature_version=(3, 10)
    )
    imports = [it for it in ast.walk(tree) if isinstance(it, ast.Import | ast.ImportFrom)]

    assert imports and not [it for it in imports if "robosim" in ast.unparse(it)]


def test_an_adapted_node_is_not_written_over(tmp_path):
    write_node(path := tmp_path / "node.py")
    write_node(path)
    path.write_text("# mine")

    with pytest.raises(robosim.BadInput, match="differs"):
        write_node(path)
