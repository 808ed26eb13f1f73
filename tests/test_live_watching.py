"""Pacing, recording and interfering, against a real service."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from driving import train, wait_for
from visiting import Visitor

from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.learning.controller import Agent
from robosim.service import viewers as viewers
from robosim.training.plan import make_plan
from robosim.training.training import Progress, Training
from robosim.views.live import painting
from robosim.views.live.broadcast import Broadcast
from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.page import open_page
from robosim.views.live.player import Feed
from robosim.views.live.scene_editor import SceneForm
from robosim.views.live.tries import Try
from robosim.views.live.viewer import Viewer
from robosim.world.loader import catalogue, load_scene
from robosim.world.looks import Snapshot, looks_of
from robosim.world.schemas import data_of

# The robot faces east from the origin, and the middle one of its three beams points ahead.
BARE = {
    "start": [0, 0, 0],
    "goal": [-2, 2],
    "scatter": 0,
    "lidar": {"beams": 3},
    "abstraction": {"axes": [], "mirror": False},
}


@pytest.fixture
def viewer(client):
    with open_page(0) as page:
        yield Viewer(page, client, FOLLOW)


def tick_until(viewer, condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        viewer.tick()


def learn_watched(address, viewer, pool, *plan):
    """Start a controller in another thread, and give its first world to the viewer."""
    plan, tokens, shown = make_plan(*plan), [], []
    progress = Progress(Agent(plan.parameters))

    def hand_over(batch, step):
        tokens.append(batch.world.token)
        wait_for(lambda: shown)

    def learn():
        with Client(address, timeout=120) as client:
            training, broadcast = (
                Training(client, plan, progress),
                Broadcast(progress),
            )
            training.listeners += [hand_over, broadcast]
            client.while_waiting.append(broadcast.publish)
            training.run()

    done = pool.submit(learn)
    viewer.show(wait_for(lambda: tokens or (done.done() and done.result()))[0])
    shown.append(True)
    return progress, done


def test_watching_pausing_and_reloading_leave_the_table_as_it_would_be(address, client, viewer):
    keys = {"steps": 2400, "copies": 32}
    with ThreadPoolExecutor() as pool:
        progress, done = learn_watched(address, viewer, pool, "arena", "td-lambda", keys)
        with Visitor(viewer.page.url) as first, Visitor(viewer.page.url):
            tick_until(viewer, lambda: viewer.feed.released > 5 and "traces" in first.html)
            first.set("Pause")
            tick_until(
                viewer, lambda: viewer.pace.paused and viewer.feed.released == viewer.feed.until
            )
        with Visitor(viewer.page.url) as reloaded:
            tick_until(viewer, lambda: viewer.playback.finished and "Paused" in reloaded.html)
            held, length = viewer.feed.released, viewer.playback.after.number
            reloaded.set("Step")
            tick_until(
                viewer, lambda: viewer.playback.after.number > length and viewer.playback.finished
            )
            assert (viewer.feed.released, viewer.playback.after.number) == (held + 1, length + 1)
            reloaded.set("Learning", FULL)
            reloaded.set("Resume")
            tick_until(viewer, done.done)
        done.result()
    _, unwatched = train(client, "arena", "td-lambda", **keys)
    np.testing.assert_array_equal(progress.agent.tables["q"], unwatched.agent.tables["q"])
    assert not progress.changes


@pytest.mark.slow
def test_thousands_of_episodes_do_not_grow_the_page_or_the_viewer(client, viewer, monkeypatch):
    monkeypatch.setattr("robosim.views.live.viewer.TICK", 0)
    monkeypatch.setattr("robosim.views.live.viewer.SLOW_TICK", 0)
    world, rng = client.open(load_scene("arena", {"time_limit": 0.2})), np.random.default_rng(0)
    world.reset()
    viewer.choose_pace(FULL)
    viewer.show(world.token)

    def play(episodes):
        """Each has a new layout, and brings a thousand more results with it."""
        for _ in range(episodes):
            notes = [[world.step([0])["watched"], {"option": str(rng.random())}]]
            world.ask("publish", insight={"q": rng.random((144, 3)), "notes": notes})
            viewer.convergence.now.add(rng.random((1000, 3)))
            viewer.tick()
            viewer.playback.catch_up()
        gc.collect()
        return len(viewer.page._websock_server._broadcast_buffer.message_from_id), len(
            gc.get_objects()
        )

    monkeypatch.setattr("robosim.world.telemetry.KEPT_NOTES", 10)
    with Visitor(viewer.page.url):
        wait_for(viewer.page.get_clients)
        (messages, objects), (later_messages, later_objects) = play(20), play(60)
    assert later_messages <= messages + 10
    assert later_objects <= objects + 300


@pytest.mark.slow
def test_every_bundled_scene_is_drawn(client, viewer):
    def step(world, reply):
        return world.step([reply["allowed"][0].argmax() if "allowed" in reply else 0])

    with Visitor(viewer.page.url) as visitor:
        wait_for(viewer.page.get_clients)
        for name in catalogue():
            with client.open(name) as world:
                reply = step(world, world.reset())  # the first may compile, and outlast a recording
                viewer.choose_pace(FULL)
                viewer.show(world.token)
                step(world, reply)
                viewer.choose_pace(FOLLOW)
                assert viewer.tick(), name
                if world.spec.states > 1:
                    visitor.sees(f"of 0 to {world.spec.states - 1:,}<")


def test_a_curve_keeps_its_size_and_its_shape():
    run = Try("")
    for first in range(0, 1_000_000, 10_000):
        episodes = np.arange(first, first + 10_000.0)
        run.add(np.column_stack([episodes >= 500_000] * 3).astype(float))
    episodes, means = run.curves["success"].curve().T
    assert len(episodes) <= 1000
    assert (means[episodes < 490_000] == 0).all()
    assert (means[episodes > 560_000] == 1).all()


def test_a_viewer_that_falls_silent_lets_go(monkeypatch):
    hall, started = viewers.Viewers(None, {}, None), []
    hall.watched["w"] = viewers.WatchedWorld()
    hall.watched["w"].direct(viewers.Direct(world="w", until=0))
    hall.watched["w"].waiting = lambda: started.append(True)
    hall.release()
    assert not started
    monkeypatch.setattr("robosim.service.viewers.LAPSE", 0)
    hall.release()
    assert started


def test_a_replay_is_the_latest_whole_episode(client):
    world = client.open(load_scene("grid", {"layout": "S..G"}))
    feed = Feed(client, world.token, hold=False)
    world.reset()
    for move in (1, 1, 1, 3, 1, 1, 1, 1):  # three steps to the goal, then four, then one more
        world.step([move])
    assert [frame.look["cell"][1] for frame in feed.frames(episode=True)] == [0, 0, 1, 2, 3]


def test_notes_keep_up_with_each_step(address, viewer):
    with ThreadPoolExecutor() as pool:
        keys = {"layout": "S" + "." * 30 + "G", "steps": 400, "copies": 1}
        _, done = learn_watched(address, viewer, pool, "grid", "td-lambda", keys)
        viewer.pace.speed = 16
        tick_until(viewer, lambda: len(viewer.playback.past) > 14)
        steps = list(viewer.playback.past)[2:12]
        viewer.leave()
        done.result()
    for before, step in pairwise(steps):
        traced = step.notes.traces[step.notes.traces[:, 2].argmax()]
        assert traced[:2].tolist() == [before.frame.look["cell"][1], step.frame.action]


def test_added_and_moved_obstacles_are_where_the_lidar_says(client):
    pillar = {"shape": "cylinder", "at": [0, -2], "radius": 0.25}
    world = client.open(load_scene("arena", {**BARE, "obstacles": [pillar]}))
    world.reset()

    def ahead(**change):
        return world.ask("edit", change=change)["look"]["ranges"][1]

    assert ahead(move="obstacle", to=[2, 0]) == pytest.approx(2 - 0.25, abs=0.005)
    assert ahead(move="new", to=[1, 0]) == pytest.approx(1 - 1.8 * 0.12, abs=0.005)
    assert ahead(move="piece", to=[0.5, 0]) == pytest.approx(0.5 - 1.8 * 0.12, abs=0.005)
    for change, cause in (
        ({"move": "piece", "to": [0.1, 0]}, "robot is in the way"),
        ({"move": "piece", "to": [1, 1], "index": 1}, "cannot be moved"),
        ({"move": "obstacle", "to": [-2, 2]}, "goal"),
        ({"move": "new", "to": [-2, 2]}, "goal is in the way"),
        ({"move": "goal", "to": [0.5, 0.1]}, "no room"),
        ({"move": "goal", "to": [2, 0.3]}, "no room"),
        ({"move": "goal", "to": [9, 0]}, "no room"),
        ({"move": "goal", "to": [np.nan, 0]}, "to"),
    ):
        with pytest.raises(BadInput, match=cause):
            ahead(**change)

    outcomes = world.spec.outcomes
    replies = (world.step([0]) for _ in range(20))
    crash = next(reply for reply in replies if reply["outcome"][0])
    assert outcomes[crash["outcome"][0]] == "collision"
    assert crash["observation"][0, 1] == pytest.approx(1.75, abs=0.005)  # only the fixed one stays
    ahead(move="goal", to=[0.1, 0])
    assert outcomes[world.step([0])["outcome"][0]] == "goal"


def test_the_goal_cannot_be_dropped_in_a_closed_room(client):
    wall = {"shape": "box", "at": [1, 0], "size": [0.1, 6]}
    (world := client.open(load_scene("arena", {**BARE, "obstacles": [wall]}))).reset()
    with pytest.raises(BadInput, match="no way to get there"):
        world.ask("edit", change={"move": "goal", "to": [2, 0]})
    assert world.ask("edit", change={"move": "goal", "to": [0.5, 1]})["look"]["goal"] == [0.5, 1]


def test_a_cliff_that_was_walled_over_is_put_back_and_any_grid_can_have_one(client):
    def clicked(scene, tool):
        with client.open(scene) as world:
            looks = looks_of(world.spec, world.scenery())
        changed = scene | looks.clicked(tool, lambda _: np.array([1.0, 0.0]), scene)
        with client.open(changed) as world:
            assert (world.scenery()["pits"] == looks.scenery["pits"]).all()
            world.reset()
            return changed, world.step([1])

    cliff = data_of(load_scene("cliff", {"layout": "SCG\n..."}))
    walled, step = clicked(cliff, "Add or remove a wall")
    assert (walled["layout"], step["reward"][0]) == ("S#G\n...", -1)
    restored, step = clicked(walled, "Add or remove a cliff")
    assert (restored["layout"], step["reward"][0]) == (cliff["layout"], -100)
    assert clicked(restored, "Add or remove a cliff")[1]["state"][0] == 1
    plain = data_of(load_scene("grid", {"layout": "S.G\n..."}))
    assert clicked(plain, "Add or remove a cliff")[1]["state"][0] == 0


def test_rays_drawn_between_steps_meet_those_of_the_step(client):
    lidar = {"beams": 45, "field_of_view": 6.0, "mount": [0.05, 0.02, 0.0]}
    world = client.open(load_scene("arena", {"lidar": lidar}))
    looks, before = looks_of(world.spec, world.scenery()), world.reset(look=True)["look"]
    after = world.step([1], look=True)["look"]
    glided, stepped = (
        looks.draw(Snapshot(look))["robot"].parts["rays"].points
        for look in (looks.glide(before, after, 1.0), after)
    )
    np.testing.assert_allclose(glided, stepped, atol=1e-6)


@pytest.mark.slow
def test_a_kinds_own_buttons_and_keys_reach_its_world_and_scene(client, viewer):
    world, restarts = client.open(load_scene("arena", BARE)), []
    world.reset()
    viewer.show(world.token)
    keys = SceneForm(viewer.page.gui, viewer.controls, restarts.append)
    keys.show(SimpleNamespace(scene=viewer.feed.scene, table="train", parameters={}, budget={}), {})
    with Visitor(viewer.page.url) as visitor:
        tick_until(viewer, lambda: viewer.playback.past)
        visitor.set("Add an obstacle")
        tick_until(viewer, lambda: len(viewer.playback.after.look["pieces"]))
        for text in ("2000", "2.5", "-1", "1,000", "nan", ""):
            visitor.set("Lidar beams", text)
            visitor.set("Apply and restart")
            fault = f"type a whole number from 0 to 1440, not {text or 'nothing'}."
            tick_until(viewer, lambda fault=fault: visitor.html.count(fault) == 2)
        visitor.set("Wheel noise", " 1e-8")
        visitor.set("Lidar beams", "5")
        visitor.set("Apply and restart")
        tick_until(viewer, lambda: restarts)
    assert viewer.playback.after.look["pieces"][0, :2] == pytest.approx([7 * 0.12, 0], abs=0.01)
    assert restarts == [{"lidar.beams": 5, "robot.wheel_noise": 1e-8}]


def test_a_person_drives_a_world_of_their_own(client, viewer):
    world = client.open(load_scene("grid", {"layout": "S..G"}))
    world.reset()
    viewer.show(world.token)
    with Visitor(viewer.page.url) as visitor:
        visitor.set("Drive by hand")
        tick_until(viewer, lambda: viewer.hands.teleop and "Driving by hand" in visitor.html)
        tick_until(viewer, lambda: "L right" in visitor.html)
        wait_for(lambda: "right" in visitor.widget("Action")["options"])
        visitor.set("Action", "right")
        tick_until(
            viewer, lambda: viewer.playback.past and viewer.playback.after.look["cell"] == [0, 1]
        )
        visitor.set("Drive by hand", False)
        tick_until(viewer, lambda: not viewer.hands.teleop and viewer.playback.past)
    assert viewer.playback.after.look["cell"] == [0, 0]


def test_each_move_is_painted_on_its_own_side_of_the_cell():
    q = np.array([[[3.0, 2.0, 1.0, 0.0]]])  # up, right, down, left
    picture = painting.action_values(q, np.zeros((1, 1, 3), np.uint8))
    expected = painting.coloured(q[0, 0], (0, 3), painting.PALENESS)
    near, middle, far = 4, 40, len(picture) - 5
    np.testing.assert_array_equal(
        picture[[near, middle, far, middle], [middle, far, middle, near]], expected
    )
