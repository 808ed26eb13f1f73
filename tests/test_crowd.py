"""Many rovers in one arena: what they see of each other, when they touch, and where they start."""

import math
from contextlib import ExitStack, closing

import gymnasium
import numpy as np
import pytest
from driving import robosim, robosim_json
from scipy.spatial.distance import pdist

from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.service.admission import part_sizes
from robosim.training.evaluation import evaluate
from robosim.training.loop import TEST, Setup, open_batches
from robosim.training.plan import make_plan
from robosim.world.loader import load_scene
from robosim.world.looks import Snapshot, looks_of
from robosim.world.world import COLLISION, build_world

RADIUS, ENGINES = 0.12, ("equations", "bullet")
AHEAD = 16  # of 33 beams all round
OBLONG = [[-0.15, -0.08], [0.15, -0.08], [0.15, 0.08], [-0.15, 0.08]]


@pytest.fixture
def crowd():
    with ExitStack() as worlds:

        def build(copies, **keys):
            scene = load_scene("crowd", {"engine": "equations"} | keys)
            return worlds.enter_context(closing(build_world(scene, copies)))

        yield build


@pytest.fixture
def placed(crowd):
    def build(*poses, **keys):
        keys = {"robots": 2, "scatter": 0, "goal": [2.7, 2.7], "lidar": {"beams": 33}} | keys
        world = crowd(len(poses), **keys)
        world.reset(0)
        world.robot.reset(np.arange(len(poses)), np.array(poses, float))
        return world

    return build


def field(world, reply, name):
    return world.abstraction.fields.read(reply["final_observation"], name)


def forwards(world, *speeds):
    return world.step(np.column_stack([speeds, np.zeros(len(speeds))]))


@pytest.mark.parametrize("engine", ENGINES)
def test_two_that_meet_head_on_see_each_other_and_collide_in_the_right_step(placed, engine):
    world = placed((-1, 0, 0), (1, 0, math.pi), engine=engine)
    # Each has 0.88 m to go, at 0.5 m/s. Its ramp takes 0.25 s, in substeps of 0.05 s, which loses
    # it 0.05 m. So they touch after 1.86 s, which is in the tenth step.
    for step in range(1, 10):
        reply = forwards(world, 0.5, 0.5)
        x = field(world, reply, "x")
        assert not reply["outcome"].any()
        assert field(world, reply, "ranges")[:, AHEAD] == pytest.approx(x[1] - x[0] - RADIUS, 1e-3)
        assert x[1] == pytest.approx(1 - (0.1 * step - 0.05), abs=0.015)

    assert forwards(world, 0.5, 0.5)["outcome"].tolist() == [COLLISION, COLLISION]


def test_two_that_cross_between_steps_collide_and_two_that_follow_do_not(placed):
    fast = {"dt": 1.0, "substep": 0.1, "robot": {"speed": 2.0, "acceleration": 50.0}}
    poses = (-1, 0, 0), (0, -1, math.pi / 2), (-1, 0, 0), (-0.7, 0, 0)

    reply = forwards(placed(*poses, **fast), 2, 2, 2, 2)

    assert reply["outcome"].tolist() == [COLLISION, COLLISION, 0, 0]


@pytest.mark.parametrize(("aside", "outcome"), [(0.15, COLLISION), (0.17, 0)])
def test_robots_see_and_touch_an_outline_and_not_the_circle_round_it(placed, aside, outcome):
    world = placed((-0.5, 0, 0), (0.5, aside, math.pi), robot={"footprint": OBLONG})
    across = placed((-0.5, 0, 0), (0.5, 0, math.pi / 2), robot={"footprint": OBLONG})

    assert max(forwards(world, 0.5, 0.5)["outcome"][0] for _ in range(7)) == outcome
    assert field(across, forwards(across, 0, 0), "ranges")[0, AHEAD] == pytest.approx(0.92)


@pytest.mark.parametrize("engine", ENGINES)
def test_with_bumpers_no_robot_passes_through_another(placed, engine):
    poses = (-0.5, 0, 0), (-0.2, 0, 0), (0.5, 0, math.pi)
    world = placed(*poses, robots=3, engine=engine, sensors={"bumper": True})

    for _ in range(12):
        reply = forwards(world, 0.5, 0.5, 0.5)
        assert pdist(world.robot.motion[:, :2]).min() > 2 * RADIUS - 0.015

    assert not reply["outcome"].any() and (np.diff(field(world, reply, "x")) > 0).all()


def test_in_bullet_one_robot_pushes_another(placed):
    world = placed((-0.3, 0, 0), (0, 0, math.pi / 2), engine="bullet")

    while not (reply := forwards(world, 0.5, 0))["outcome"].any():
        assert abs(field(world, reply, "x")[1]) < 1e-3

    assert field(world, reply, "x")[1] > 2e-3


@pytest.mark.parametrize("engine", ENGINES)
def test_robots_of_different_arenas_neither_see_nor_touch(placed, engine):
    world = placed((-0.4, 0, 0), (0, 2, 0), (0.4, 0, math.pi), (0, -2, 0), engine=engine)

    for _ in range(8):
        reply = forwards(world, 0.5, 0, 0.5, 0)
        assert not reply["outcome"].any() and field(world, reply, "ranges").min() > 0.8

    assert field(world, reply, "x")[[0, 2]] == pytest.approx([0.35, -0.35], abs=0.015)


def test_the_tracker_tells_the_true_motion_of_the_robots_in_sight(placed):
    world = placed((0, 0, math.pi / 2), (1, 0, 0), (2, 0, 0), robots=3)

    for _ in range(3):
        reply = forwards(world, 0, 0.5, 0)

    seen, *hidden = field(world, reply, "movers")[0].reshape(-1, 4)
    assert seen == pytest.approx([0, -1.25, 0, -0.5], abs=0.01)
    assert (np.array(hidden) == [-3, 0, 0, 0]).all()


def test_a_robot_starts_again_in_a_free_place_while_the_others_drive_on(crowd):
    world, restarts = crowd(32, robots=32), 0
    world.reset(1)
    pieces = world.look(0)["pieces"]

    for _ in range(60):
        reply, look = world.step(np.zeros(32, int)), world.look(0)
        ended, places = reply["outcome"] > 0, look["poses"][:, :2]
        assert (field(world, reply, "x")[~ended] == places[~ended, 0]).all()
        for robot in np.flatnonzero(ended):
            restarts += 1
            assert np.sort(np.linalg.norm(places - places[robot], axis=1))[1] > 4 * RADIUS
            assert (
                shapes.clearance(np.array([places[robot], look["goals"][robot]]), pieces).min()
                > 0.3
            )
            assert math.dist(places[robot], look["goals"][robot]) >= 3

    assert restarts > 100 and (world.look(31)["pieces"] == pieces).all()


def test_the_last_arena_holds_the_robots_that_are_left_over(crowd):
    world = crowd(20)
    world.reset(0)
    full, rest = world.look(15), world.look(17)

    assert (len(full["poses"]), full["own"], len(rest["poses"]), rest["own"]) == (16, 15, 4, 1)
    assert rest["poses"][1].tolist() == rest["pose"]
    assert not np.array_equal(full["pieces"], rest["pieces"])


@pytest.mark.parametrize(("copies", "sizes"), [(1, [12]), (36, [12, 24]), (50, [24, 36])])
def test_the_loop_fills_every_arena_and_splits_none(client, copies, sizes):
    plan = make_plan("crowd", "random", {"robots": 12, "engine": "equations"})
    setup = Setup(plan.controller, plan.new_agent(), plan.scene, copies, TEST, (0,))

    with open_batches(client, setup) as batches:
        assert [batch.copies for batch in batches] == sizes


@pytest.mark.parametrize("engine", ENGINES)
def test_no_arena_is_spread_over_two_processes(engine):
    for robots in (3, 12, 31):
        *parts, _ = part_sizes(load_scene("crowd", {"robots": robots, "engine": engine}), 512, 4)
        assert not any(size % robots for size in parts)


def test_an_obstacle_that_a_person_adds_is_there_for_the_whole_arena(placed):
    world = placed((-1, 0, 0), (1, 0, math.pi), (-1, 0, 0), (1, 0, math.pi))

    with pytest.raises(BadInput, match="in the way"):
        world.edit(0, {"move": "new", "to": [1, 0.1]})
    world.edit(0, {"move": "new", "to": [0, 0]})

    ranges = field(world, forwards(world, 0, 0, 0, 0), "ranges")[:, AHEAD]
    assert ranges == pytest.approx([1 - 1.8 * RADIUS] * 2 + [2 - RADIUS] * 2)


def test_a_robot_that_starts_again_is_not_drawn_sliding_there(placed):
    world = placed((0, 0, 0), (2.85, 0, 0))
    looks, ending = looks_of(world.spec, world.scenery()), {"outcome": [0, 0]}
    while not ending["outcome"][1]:
        ending = world.step(np.zeros(2, int), look=True)
    before, after = ending["look"], world.step(np.zeros(2, int), look=True)["look"]

    drawing = looks.draw(Snapshot(looks.glide(before, after, 0.5), [(before, None)]))

    assert drawing["robot 0"].position[0] == pytest.approx(
        (before["pose"][0] + after["pose"][0]) / 2
    )
    assert drawing["robot 1"].position[:2] == pytest.approx(after["poses"][1, :2])
    assert len(drawing["trails"].points) == 1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"robots": 33}, "robots"),
        ({"start": [0, 0, 0]}, "fixed start"),
        ({"movers": {"count": 1}}, "movers"),
        ({"bounds": [-1, -1, 1, 1], "scatter": 0, "goal_distance": 1}, "has room for"),
    ],
)
def test_a_crowd_that_cannot_be_is_refused(crowd, keys, words):
    with pytest.raises(BadInput, match=words):
        crowd(16, **keys)


def test_what_would_make_one_robot_wait_or_drive_alone_is_refused(crowd):
    settings = {"engine": "equations"}
    with pytest.raises(BadInput, match="hold"):
        crowd(16).hold([0])
    with pytest.raises(BadInput, match="multiple of 16"):
        gymnasium.make("robosim/Crowd-v0", settings=settings)
    with pytest.raises(BadInput, match="SameStep"):
        gymnasium.make_vec("robosim/Crowd-v0", 16, autoreset_mode="NextStep", settings=settings)
    with closing(gymnasium.make_vec("robosim/Crowd-v0", 16, settings=settings)) as envs:
        assert len(envs.reset(seed=0)[0]) == 16


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("options", [{}, {"continuous": True, "settings": {"robots": 3}}])
def test_pettingzoos_own_tests_pass(options):
    tests = pytest.importorskip("pettingzoo.test")
    from robosim.gym.parallel import SceneParallelEnv

    with closing(SceneParallelEnv(**options)) as env:
        tests.parallel_api_test(env, num_cycles=50)
    tests.parallel_seed_test(lambda: SceneParallelEnv(max_cycles=30, **options))


def test_a_pettingzoo_agent_hears_of_each_trips_end_and_lives_on():
    pytest.importorskip("pettingzoo")
    from robosim.gym.parallel import SceneParallelEnv

    with closing(SceneParallelEnv(max_cycles=40, settings={"engine": "equations"})) as env:
        env.reset(seed=0)
        crashes = []
        while env.agents:
            _, rewards, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, 0))
            crashes += [
                rewards[name] for name in infos if infos[name].get("outcome") == "collision"
            ]
            assert not any(terminated.values()) and all(truncated.values()) == (not env.agents)

    assert len(crashes) > 16 and max(crashes) < -50


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["gap", "potential-field", "velocity-obstacles"])
def test_the_tuned_rules_reach_most_goals(client, rule):
    plan = make_plan("crowd", rule, {"engine": "equations", "time_limit": 30.0})

    assert evaluate(client, plan.controller, plan.new_agent(), plan.scene, 64).success.mean() > 0.9


@pytest.mark.slow
def test_a_crowd_learns_to_give_way(tmp_path):
    run = str(tmp_path / "run")
    robosim("train", "crowd", "--set", "engine=equations", "--steps", "100000", "--out", run)

    learned, straight = (robosim_json("eval", run, *how) for how in ((), ("-c", "straight")))

    assert learned["success_rate"] > 0.8 and straight["success_rate"] < 0.4
    robosim("export", run, "--out", tmp_path / "policy.py")  # which checks it against the run
    robosim("record", run, "--out", tmp_path / "trip.csv")
    rows = np.genfromtxt(tmp_path / "trip.csv", delimiter=",", names=True)
    assert np.hypot(np.diff(rows["x"]), np.diff(rows["y"])).max() < 0.11  # all of one robot
