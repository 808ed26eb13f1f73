"""Driving by hand, and what the page does with a change that the world refuses."""

import math
from contextlib import closing

import numpy as np
import pytest
from test_live_watching import BARE, tick_until, viewer  # noqa: F401

from robosim.errors import BadInput
from robosim.geometry.shapes import clearance
from robosim.runs.folder import StoredRun
from robosim.training.plan import make_plan
from robosim.views.live.display_tab import FULL
from robosim.views.live.hands import Learned, Teleoperation
from robosim.views.replay import replay
from robosim.world.loader import load_scene
from robosim.world.looks import Snapshot, looks_of
from robosim.world.schemas import data_of
from robosim.world.telemetry import Notes, Telemetry

NOTHING = Learned(None, None)


@pytest.fixture
def wheel(client, monkeypatch):
    """Start driving a scene, always in the same episode."""
    monkeypatch.setattr("secrets.randbits", lambda _: 0)
    return lambda scene, learned=NOTHING, **keys: Teleoperation(
        client, data_of(load_scene(scene, keys)), learned
    )


def driven(teleop, order, steps):
    """Return the frames of an order's steps."""
    teleop.feed.frames()
    teleop.give(order)
    teleop.drive(steps)
    return teleop.feed.frames()


def with_table(spec, q):
    telemetry = Telemetry(spec)
    empty = {"visited": None, "choices": [], "axes": [], "parameters": {}, "notes": []}
    telemetry.take(empty | {"q": q})
    return Learned(telemetry, None)


def test_the_hexapod_takes_the_gait_that_its_table_has_for_each_course(wheel, client):
    with closing(client.open("hexapod")) as world:
        spec = world.spec
    q = np.zeros((3, spec.states // 3, spec.actions))
    q[[0, 1, 2], :, [7, 21, 56]] = 1  # for a goal to the right, ahead and to the left
    teleop = wheel("hexapod", with_table(spec, q.reshape(spec.states, -1)))
    assert teleop.keys == {"I": "forward", "J": "turn left", "K": "stop", "L": "turn right"}
    taken = [[frame.action for frame in driven(teleop, order, 2)] for order in teleop.orders]
    assert taken == [[21, 21], [56, 56], [7, 7], []]


@pytest.mark.slow
def test_the_balancer_follows_each_order_by_its_runs_policy(wheel, tmp_path):
    StoredRun.create(make_plan("balancer", "lqr", {}), tmp_path / "run").close()
    teleop = wheel("balancer", Learned(None, tmp_path / "run"), push={"force": 0}, time_limit=60)
    wanted = {"forward": (0.4, 0), "turn left": (0, 1.5), "backward": (-0.4, 0), "stop": (0, 0)}
    for order, (speed, turn_rate) in wanted.items():
        frames = driven(teleop, order, 100)
        made = np.mean([frame.observation[4:6] for frame in frames[50:100]], axis=0)
        assert made[0] == pytest.approx(speed, abs=0.2)
        assert made[1] == pytest.approx(turn_rate, abs=0.5)


def test_the_rest_of_a_crowd_is_driven_by_the_published_table(wheel, client):
    keys = {"engine": "equations", "robots": 3, "scatter": 0}
    with pytest.raises(BadInput, match="shows no table"):
        wheel("arena", **keys)
    assert not client.worlds
    with closing(client.open(load_scene("arena", keys), 3)) as world:
        spec = world.spec
    q = np.zeros((spec.states, spec.actions))
    q[:, spec.action_names.index("spin left")] = 1
    teleop = wheel("arena", with_table(spec, q), **keys)
    first, *_, last = (frame.look["poses"] for frame in driven(teleop, "forward", 3))
    moved, turned = np.linalg.norm((last - first)[:, :2], axis=1), np.sin(last - first)[:, 2]
    assert moved[0] > 0.1 > moved[1:].max() and turned[1:].min() > 0.1 > abs(turned[0])


@pytest.mark.slow
def test_a_pendulum_has_keys_and_swings_on_when_it_is_let_go(wheel):
    teleop = wheel("furuta", engine="equations")
    assert teleop.keys == {"J": "anticlockwise", "K": "stop", "L": "clockwise"}
    driven(teleop, "clockwise", 2)
    first, *_, last = driven(teleop, "stop", 4)
    assert last.action == [0] and not math.isclose(first.look["angle"], last.look["angle"])


@pytest.mark.slow
def test_a_game_offers_its_legal_moves_by_name(wheel):
    teleop = wheel("backgammon")
    opening = teleop.orders
    assert all("/" in name for name in opening)
    assert [frame.action for frame in driven(teleop, opening[2], 5)] == [2]
    assert teleop.orders != opening and driven(teleop, "24/1", 1) == []
    teleop = wheel("tic-tac-toe")
    driven(teleop, taken := teleop.orders[0], 1)
    assert taken not in teleop.orders


@pytest.mark.slow
def test_a_navigators_route_is_drawn_round_the_walls_and_a_far_robot_is_ringed(client):
    keys = {"engine": "equations", "start": [1.0, 8.0, 0.0], "goal": [11.0, 1.0], "scatter": 0}
    plan = make_plan("rooms", "navigator", keys)
    episode = replay(client, plan.controller, plan.new_agent(), plan.scene, 0, 1)
    looks, look = looks_of(episode.spec, episode.scenery), episode.looks[1]
    near = Snapshot(look, notes=Notes.of(look["notes"]), view_height=5.0)
    route = looks.draw(near)["route"].points[..., :2]
    np.testing.assert_allclose([route[0, 0], route[-1, 1]], [(1, 8), (11, 1)], atol=0.15)
    assert clearance(route.mean(axis=1), episode.scenery["walls"]).min() > 0.1
    assert "pointer" not in looks.draw(near)["robot"].parts
    ring = looks.draw(near._replace(view_height=60.0))["robot"].parts["pointer"].points
    assert np.ptp(ring[..., 1]) > 60 / 30


def test_a_refused_press_or_drop_leaves_the_pace_and_claims_nothing(client, viewer):  # noqa: F811
    pillar = {"shape": "cylinder", "at": [0.84, 0], "radius": 0.25}
    keys = {**BARE, "engine": "equations", "obstacles": [pillar]}
    (world := client.open(load_scene("arena", keys))).reset()
    viewer.show(world.token)
    tick_until(viewer, lambda: viewer.playback.past)
    said, hands, goal = [], viewer.hands, viewer.viewport.looks.draggable["goal"]
    viewer.card.notify = said.append

    def drag(*places):
        hands.drag("start", {}, goal)
        for place in places[:-1]:
            hands.drag("update", {"move": "goal", "to": place}, goal)
        hands.drag("end", {"move": "goal", "to": places[-1]}, goal)

    viewer.choose_pace(FULL)
    with pytest.raises(BadInput, match="no room"):
        drag([0.84, 0])
    assert not viewer.pace.following and not any("You moved" in words for words in said)
    drag([0.84, 1], [0.84, 0])
    assert viewer.playback.after.look["goal"] == [0.84, 1] and "not all the way" in said[-1]

    viewer.leave()
    viewer.choose_pace(FULL)
    with pytest.raises(BadInput, match="No episode is under way"):
        hands.press("Add an obstacle")
    assert not viewer.pace.following and not any("You added" in words for words in said)
