"""Odometry that tells nothing true, the particle filter, and a navigator that forgets."""

import json
import math

import numpy as np
import pytest
from robosim_controllers.navigator.costmap import Costmap
from robosim_controllers.navigator.likelihood_field import (
    LikelihoodField,
    ScanPoints,
    Search,
    matched,
)
from robosim_controllers.navigator.particle_filter import (
    ParticleFilter,
    PoseEstimate,
    low_variance_sample,
    moved,
)

import robosim
from robosim.abstraction import Field, Fields
from robosim.abstraction.lidar import goal_of
from robosim.geometry import shapes
from robosim.geometry.obstacles import cast
from robosim.views.replay import replay
from robosim.world.loader import load_scene
from robosim.world.looks import Snapshot, looks_of
from robosim.world.telemetry import Notes
from robosim.world.world import build_world

ROOM = (0.0, 0.0, 6.0, 4.0)
PILLAR = shapes.box(4.5, 1.0, 0.5, 0.5)
NONE = np.empty(0, complex)
UNTRAINED = {"engine": "equations", "follower": "straight"}


def room(*more):
    return {"bounds": ROOM, "walls": np.vstack([shapes.walls_around(ROOM, 0.1), *more])}


def lidar(beams=72, mount=(0.0, 0.0)):
    angles = tuple(np.linspace(-math.pi, math.pi, beams, endpoint=False).tolist())
    return Field("ranges", "m", 0, 8, beams, angles=angles, radius=0.1, mount=mount)


def ranges_from(pose, walls, lidar):
    """The simulator's exact rays, which share no code with the filter."""
    place = complex(*pose[:2]) + complex(*lidar.mount) * np.exp(1j * pose[2])
    origin, none = np.array([[place.real, place.imag, pose[2]]]), np.zeros(1, np.int64)
    return cast(origin, np.array(lidar.angles), 8.0, walls, np.zeros((1, 0, 6)), none)[0]


def cloud_in(known, start=None, drift=0.05):
    field = LikelihoodField(known)
    return ParticleFilter(field, Search(field, 0.1), start, drift, np.random.default_rng(0))


def drive(cloud, known, start, steps, sensor=None):
    """Go straight on in steps of 10 cm, and return the last pose."""
    sensor, pose = sensor or lidar(), np.array(start)
    for _ in range(steps):
        before, pose = pose, pose + 0.1 * np.array([math.cos(pose[2]), math.sin(pose[2]), 0])
        cloud.predict(before, pose)
        cloud.correct(ScanPoints.of(ranges_from(pose, known["walls"], sensor), sensor))
    return pose


def weight_near(cloud, x, y):
    return cloud.weights[np.hypot(*(cloud.particles[:, :2] - (x, y)).T) < 0.25].sum()


@pytest.mark.parametrize("keys", [{"drift": 0.05}, {"start_known": False}])
def test_odometry_cannot_tell_that_the_robot_was_carried_off(keys):
    scene = load_scene("arena", {"engine": "equations", "scatter": 0, "odometry": keys})
    seen = []
    for carried in (0.0, 0.1):
        world = build_world(scene)
        world.reset(0)
        world.robot.motion[:, :3] += carried
        seen.append([world.step(np.array([[0.1, 1.0]]))["observation"][0] for _ in range(5)][-1])

    assert seen[0][:16] != pytest.approx(seen[1][:16])
    assert seen[0][16:].tolist() == seen[1][16:].tolist()


def test_a_kidnapped_robot_is_told_the_goal_and_not_its_start():
    world = build_world(load_scene("kidnapped", {"engine": "equations"}), 4)
    fields, observation = Fields(world.spec.observation), world.reset(0)["observation"]

    assert observation[:, 120:123].tolist() == [[7.5, 4.875, 0]] * 4
    assert goal_of(observation, fields) == pytest.approx(world.truth.goals)


def test_a_move_is_made_in_each_poses_own_frame():
    before, after = np.array([5, 5, math.pi / 2]), np.array([4, 7, math.pi])  # 2 ahead and 1 left

    assert moved(np.array([1, 0, 0.0]), before, after) == pytest.approx([3, 1, math.pi / 2])


def test_resampling_gives_each_particle_its_share():
    rng = np.random.default_rng(0)
    for weights in rng.dirichlet(np.ones(7), 20):
        counts = np.bincount(low_variance_sample(weights, 50, rng), minlength=7)
        assert np.abs(counts - 50 * weights).max() < 1


@pytest.mark.parametrize(
    ("hits", "misses", "likelihood"),
    [
        ([1.125], [], 0.9 * math.exp(-0.5 * 1.25**2) + 0.1),  # 12.5 cm short of the pillar
        ([0.5], [], 0.1),  # on something that the map lacks
        ([2.975], [], 0.3 * (0.9 * math.exp(-0.5 * 0.25**2) + 0.1)),  # through it, to the wall
        ([], [1.0], 1.0),
        ([], [2.0], 0.3 * 0.1),
    ],
)
def test_a_beams_likelihood_on_paper(hits, misses, likelihood):
    scan = ScanPoints(0j, np.array(hits, complex), np.array(misses, complex))

    found = LikelihoodField(room(PILLAR)).likelihood(np.array([[3.0, 1.01, 0.0]]), scan)

    assert found == pytest.approx(likelihood**0.3, rel=1e-4)


def test_the_cloud_agrees_with_bayes_rule_by_quadrature():
    """The wheels say x = 5, give or take 0.16 m, and the wall at x = 6 reads as 0.85 m away."""
    cloud = cloud_in(room(), np.array([4.0, 2, 0]), drift=0.1)
    cloud.particles, cloud.weights = cloud.particles[[0] * 600], np.full(600, 1 / 600)
    x = np.linspace(4, 6, 2001)
    beam = 0.9 * np.exp(-0.5 * ((x - 5.15) / 0.1) ** 2) + 0.1
    posterior = np.exp(-0.5 * ((x - 5) / 0.16) ** 2) * beam ** (20 * 0.3)
    mean = np.average(x, weights=posterior)

    cloud.predict(np.zeros(3), np.array([1.0, 0, 0]))
    cloud.correct(ScanPoints(0j, np.full(20, 0.85 + 0j), NONE))

    guesses = cloud.particles[:, 0]
    assert cloud.weights @ guesses == pytest.approx(mean, abs=0.01)
    variance = np.average((x - mean) ** 2, weights=posterior)
    assert cloud.weights @ (guesses - mean) ** 2 == pytest.approx(variance, rel=0.25)


def test_scan_matching_finds_the_pose_that_a_scan_was_taken_from():
    known, pose = room(PILLAR), np.array([2.0, 1.5, 0.7])
    hits = ScanPoints.of(ranges_from(pose, known["walls"], lidar()), lidar()).hits

    found = matched(pose + np.array([[0.3, -0.2, 0.1]]), hits, LikelihoodField(known))

    assert found[0] == pytest.approx(pose, abs=0.02)


def test_a_bare_room_leaves_two_hypotheses_and_a_pillar_only_one():
    bare, cloud = cloud_in(room()), cloud_in(room(PILLAR))

    x, y, _ = drive(bare, room(), (2, 1.2, 0.3), 4)
    drive(cloud, room(PILLAR), (2, 1.2, 0.3), 10, lidar(mount=(0.2, 0.1)))

    assert weight_near(bare, x, y) == pytest.approx(0.5, abs=0.3)
    assert weight_near(bare, x, y) + weight_near(bare, 6 - x, 4 - y) > 0.95
    assert weight_near(cloud, 2 + math.cos(0.3), 1.2 + math.sin(0.3)) > 0.95


def test_a_robot_that_was_told_the_wrong_start_recovers():
    known = room(PILLAR, shapes.box(1, 3, 2, 0.2))
    cloud = cloud_in(known, np.array([5.2, 0.4, 2.0]))

    x, y, _ = drive(cloud, known, (2, 1.2, 0.3), 15)

    assert weight_near(cloud, x, y) > 0.9


def test_a_robot_that_finds_no_goal_where_it_expected_one_looks_beside_it():
    cloud = cloud_in(room(), np.array([1.0, 2, 0]), drift=0.15)
    estimate, goal = PoseEstimate(cloud, np.zeros(3)), np.array([3.0, 2])

    estimate.update(np.array([2.0, 0, 0]), ScanPoints(0j, NONE, NONE), goal, 0.25)

    assert weight_near(cloud, *goal) < 0.001
    assert 0.2 < math.dist(estimate.pose[:2], goal) < 0.8


def blocked_after(views, beams=72, forgets=True):
    """Return a costmap's blocked cells, after scans of some obstacles from some poses."""
    sensor, names = lidar(beams), ("x", "y", "heading", "goal_distance", "goal_bearing")
    costmap = Costmap(room(), Fields([sensor, *(Field(it, "", -9, 9) for it in names)]), 1, forgets)
    for pose, obstacles in views:
        ranges = ranges_from(pose, room(*obstacles)["walls"], sensor)
        costmap.update(np.array([[*ranges, *pose, 0.5, 1.0]]), np.array([True]), 0.3)
    return costmap.picture(0)["blocked"]


def test_a_costmap_forgets_what_has_left_and_keeps_the_rest():
    pose, visitor = (3, 1, 0), shapes.cylinder(3.6, 1.45, 0.15)
    views = [(pose, [PILLAR, visitor])] + [(pose, [PILLAR])] * 5

    assert (blocked_after(views) == blocked_after(views[1:])).all()
    assert (blocked_after(views, forgets=False) == blocked_after(views[:1])).all()
    assert blocked_after(views[:1]).sum() > blocked_after(views[1:]).sum()


def test_a_costmap_keeps_a_post_that_slips_between_its_beams():
    post = [shapes.cylinder(4, 2, 0.025)]
    views = [((3, 2, heading), post) for heading in (0, 0.1, 0.15, 0.2, 0.25, 0.3)]

    assert blocked_after(views, beams=16)[40, 80]


@pytest.mark.slow
def test_a_kidnapped_robot_finds_itself_and_dead_reckoning_does_not(client, tmp_path):
    run = robosim.train(
        "kidnapped", steps=1, settings=UNTRAINED, out=tmp_path, connect=client.address
    )
    plan = run.stored.plan

    episode = replay(client, plan.controller, run.stored.agent(), plan.scene, 0, 600)

    assert run.evaluate(10).success_rate >= 0.9
    short = {"time_limit": 40.0}
    assert run.evaluate(10, settings=short, controller="localisation=odometry").success_rate <= 0.2
    errors = [
        np.median(np.linalg.norm(look["notes"]["particles"][:, :2] - look["pose"][:2], axis=1))
        for look in episode.looks[1:-1]
    ]
    assert errors[0] > 2 and np.median(errors[-10:]) < 0.15
    look = episode.looks[1 + np.argmin(errors)]
    drawing = looks_of(episode.spec, episode.scenery).draw(
        Snapshot(look, notes=Notes.of(look["notes"]))
    )
    middle = np.median(drawing["particles"].points, (0, 1))
    assert middle[:2] == pytest.approx(look["pose"][:2], abs=0.3)


@pytest.mark.slow
def test_a_run_from_before_the_filter_still_plays_without_it(client, tmp_path):
    robosim.train("arena", "navigator", steps=1, out=tmp_path, connect=client.address)
    said = json.loads((tmp_path / "run.json").read_text())
    for key in ("localisation", "forgets", "trusted_visits"):
        del said["parameters"][key]
    (tmp_path / "run.json").write_text(json.dumps(said | {"format": 2}))

    old = robosim.load(tmp_path).stored.plan.parameters

    assert (old.localisation, old.forgets, old.trusted_visits) == ("odometry", False, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("visits", "arrives"), [(10, True), (0, False)])
def test_a_table_that_has_learned_nothing_gives_way_to_the_baseline(
    client, tmp_path, visits, arrives
):
    keys = {"engine": "equations", "time_limit": 20.0, "trusted_visits": visits}
    run = robosim.train(
        "arena", "navigator", steps=1, settings=keys, out=tmp_path, connect=client.address
    )

    assert (run.evaluate(8).success_rate > 0.5) == arrives
