"""`record`: its table against a rollout, its measures on paper, and its bag by another reader."""

import csv
import math
from pathlib import Path

import numpy as np
import pytest
from driving import here
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from msgspec.structs import replace

import robosim
from robosim.api.arguments import keys_from
from robosim.kinds.pendulum.looks import CartPoleEpisode, settling_time
from robosim.runs.folder import StoredRun
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.world.loader import load_scene
from robosim.world.world import build_world

RIG = {"engine": "equations", "time_limit": 3.0, "push.force": 5.0, "delay": 1}
RIG |= {"noise": [0.002, 0.02, 0.002, 0.02]}
# A lidar that looks left from 0.1 m ahead of the axle, in an empty room 6 m square.
ROOM = {"engine": "equations", "scatter": 0, "start": [1.0, 0.5, 0.0], "goal": [2.5, 0.5]}
ROOM |= {"lidar.mount": [0.1, 0.0, math.pi / 2], "lidar.beams": 3, "lidar.range": 3.0}
ROOM |= {"abstraction.axes": [], "abstraction.mirror": False}


@pytest.fixture(scope="module")
def trained(address):
    """Return what makes the run of a controller that has nothing to learn."""

    def run_of(scene, controller, **settings):
        plan = make_plan(load_scene(scene, keys_from(settings)), controller)
        return robosim.Run(StoredRun(Path(controller), plan, Progress(plan.new_agent())), address)

    return run_of


@pytest.fixture(scope="module")
def rig(trained):
    return trained("cartpole", "lqr", **RIG)


@pytest.fixture(scope="module")
def room(trained):
    return trained("arena", "straight", **ROOM)


@pytest.fixture
def record(address, tmp_path):
    return lambda *runs, out, **more: robosim.record(
        *runs, out=tmp_path / out, connect=address, **more
    )


def table_in(result):
    with Path(result.file).open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    return {name: np.array(cells) for name, *cells in zip(header, *rows, strict=True)}


def measures_of(angles, forces, pushes=None, outcome="time-out"):
    """Take degrees at each half second, and the newtons between."""
    scene = load_scene("cartpole", {"engine": "equations"})
    spec = replace(build_world(scene).spec, dt=0.5)
    looks = [
        {"angle": math.radians(angle), "force": force, "push": push}
        for angle, force, push in zip(
            angles, [0, *forces], [0, *(pushes or [0] * len(forces))], strict=True
        )
    ]
    episode = CartPoleEpisode(spec, None, looks, None, None, None, outcome)
    return {it.name: it.value for it in episode.measures(1.0)}


def test_a_decay_settles_when_the_equation_says():
    times = np.arange(0, 5, 0.01)

    # 10 exp(−2t) = 1 at t = 1.151.
    assert settling_time(-10 * np.exp(-2 * times), 0.01, band=1) == 1.16


def test_passing_through_the_band_is_not_settling():
    assert settling_time(np.array([3, 2, 1, 0, -0.5]), 0.1, band=1) is None


def test_settling_and_effort_on_paper():
    measures = measures_of([3, 0.5, -2, 0.9, 0.1], [10, -4, 2, 0])

    assert measures == pytest.approx(
        {"settling_time": 1.5, "control_effort": (100 + 16 + 4) * 0.5, "largest_angle": 3}
    )


def test_a_pole_that_falls_has_not_settled():
    assert measures_of([0, 0, 0], [0, 0], outcome="fall")["settling_time"] is None


def test_recovery_is_timed_from_each_push_and_the_slowest_counts():
    angles = [2, 0, 0, 0, 0, 3, 0, 0, 0, 3, 2, 0, 0, 4]
    pushes = [0, 0, 0, 0, 5, 0, 0, 0, -5, -5, 0, 0, 5]  # the last has had no time

    measures = measures_of(angles, [0] * 13, pushes)

    assert (measures["settling_time"], measures["recovery_time"]) == (0.5, 1.5)


def test_the_table_is_the_rollout_with_the_truth_beside_it(rig, record):
    result, rollout = record(rig, out="a.csv", seed=3), rig.rollout(3)
    table = {name: it.astype(float) for name, it in table_in(result).items() if name != "outcome"}

    for name in ("position", "velocity", "angle", "angular_velocity", "reward"):
        assert table[name] == pytest.approx(rollout[name])
    assert table["time"] == pytest.approx(np.arange(150) * 0.02)
    assert np.std(table["angle"] - table["true_angle"]) == pytest.approx(0.002, rel=0.2)
    assert table["force"] == pytest.approx([0, *rollout["action"][:-1, 0].clip(-10, 10)])
    assert np.abs(table["push"]).tolist() == [0] * 100 + [5] * 5 + [0] * 45
    assert result.control_effort == pytest.approx((table["force"] ** 2).sum() * 0.02)


def test_runs_and_baselines_share_a_start_and_a_table(rig, record):
    result = record(rig, rig, out="a.csv", beside="random")
    table = table_in(result)

    first = table["step"] == "0"
    assert table["run"][first].tolist() == ["lqr (1)", "lqr (2)", "random"]
    assert len(set(table["true_angle"][first])) == 1
    pushed = table["run"] == "random"
    assert set(zip(table["action_name"][pushed], table["command_force"][pushed], strict=True)) == {
        ("push left", "-10"),
        ("push right", "10"),
    }
    assert [it["outcome"] for it in result.runs] == ["time-out", "time-out", "fall"]


def test_users_text_stays_text(trained, record):
    actions = [{"name": '=HYPERLINK("x"),\x1b', "speed": 1.0}]
    run = trained("arena", "random", **ROOM, actions=actions)

    table = table_in(record({"@home": run, "-1+1": run}, out="a.csv"))

    assert set(table["action_name"]) == {'\'=HYPERLINK("x"),\\x1b'}
    assert set(table["run"]) == {"'@home", "'-1+1"}


def test_a_bag_holds_what_the_room_would_show(room, record):
    result, topics = record(room, out="a.mcap"), {}
    with Path(result.file).open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        for _, channel, _, message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic, []).append(message)

    scan, later = topics["/scan"][:2]
    assert (scan.angle_min, scan.angle_increment) == pytest.approx((-math.pi / 2, math.pi / 2))
    assert scan.ranges == pytest.approx([1.9, 2.5, math.inf])  # east, north and west
    assert later.header.stamp.nanosec - scan.header.stamp.nanosec == 200_000_000
    (mount,) = topics["/tf_static"][0].transforms
    assert (mount.header.frame_id, mount.child_frame_id) == ("base_link", scan.header.frame_id)
    assert mount.transform.translation.x == 0.1
    assert mount.transform.rotation.z == pytest.approx(math.sqrt(0.5))
    goal, start, end = (
        topics["/recorded/goal_pose"][0].pose,
        topics["/odom"][0],
        topics["/odom"][-1],
    )
    assert (goal.position.x, goal.position.y) == pytest.approx((2.5, 0.5))
    assert (start.pose.pose.position.x, start.pose.pose.position.y) == (1.0, 0.5)
    assert 2.25 <= end.pose.pose.position.x <= 2.35
    assert end.twist.twist.linear.x == pytest.approx(topics["/recorded/cmd_vel"][-1].linear.x)
    assert not {"/cmd_vel", "/goal_pose"} & set(topics)  # a real robot would obey these
    assert len(topics["/recorded/cmd_vel"]) == result.steps == len(topics["/scan"]) - 1
    assert record(room, out="a.mcap").steps == result.steps  # its own file may be replaced


def test_what_cannot_be_recorded_is_refused(rig, room, record, tmp_path):
    (tmp_path / "precious.csv").write_text("episode,step,return\n")
    (tmp_path / "precious.mcap").write_bytes(b"\x89MCAP0\r\n a day in the field")
    (tmp_path / "precious.png").write_bytes(b"\x89PNG a map")
    for runs, more, cause in [
        *(([room], {"out": f"precious.{it}"}, "exists already") for it in ("csv", "mcap", "png")),
        ([rig], {"out": "a.txt"}, "must end in"),
        ([rig], {"out": "nowhere/a.csv"}, "no folder"),
        ([rig], {"out": "a.mcap"}, "no ROS 2 topics"),
        ([room, room], {"out": "a.mcap"}, "one robot"),
        ([rig, room], {"out": "a.png"}, "cannot share"),
        ([room], {"out": "a.png", "band": 2}, "`band`"),
        ([rig], {"out": "a.png", "band": math.nan}, "`band`"),
        ([rig], {"out": "a.png", "beside": ["sarsa"]}, 'beside="sarsa"'),
    ]:
        with pytest.raises(robosim.BadInput, match=cause):
            record(*runs, **more)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.slow
def test_a_plot_names_its_units_its_measures_and_any_unfairness(rig, trained, record, tmp_path):
    calm = trained("cartpole", "lqr", **RIG | {"push.force": 0.0})

    result = record({"$a$": rig, "_b": calm}, out="a.svg")

    text = (tmp_path / "a.svg").read_text("utf-8")
    effort = f"control effort {result.runs[0]['control_effort']:.4g} N²·s"
    for words in ("(°)", "(N)", "time (s)", "$a$: ", "_b: ", effort, "the scenes differ in push"):
        assert words in text


@pytest.mark.slow
@pytest.mark.parametrize(
    "scene", ["cliff", "bandit", "tiger", "hexapod", "balancer", "gym:FrozenLake-v1"]
)
def test_any_kind_can_be_recorded(scene, trained, record):
    run = trained(scene, "random")

    plot, table = record(run, out="a.png"), record(run, out="a.csv")

    assert table_in(table)["reward"].astype(float) == pytest.approx(run.rollout()["reward"])
    assert plot.steps == table.steps


@pytest.mark.slow
def test_the_command_plays_the_episode_that_eval_begins_with(tmp_path):
    run = tmp_path / "run"
    here("train", "cartpole", "--steps", 2000, "--no-report", "--out", run)

    for choice in ([], ["-c", "random"]):
        result = here("record", run, "--seed", 5, "--out", tmp_path / "a.csv", *choice)

        assert (
            result["steps"]
            == here("eval", run, "--seed", 5, "--episodes", 1, *choice)["mean_steps"]
        )
