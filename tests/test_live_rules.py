"""What the live view shows of controllers that have no table over the scene's states."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from driving import wait_for
from test_live_watching import learn_watched, tick_until
from visiting import Visitor

from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.page import open_page
from robosim.views.live.player import Player
from robosim.views.live.viewer import Viewer
from robosim.world.looks import looks_of


@pytest.mark.slow
@pytest.mark.parametrize(
    ("controller", "words"), [("fuzzy-q", "If cart is "), ("dqn", "green: highest")]
)
def test_the_page_shows_firing_rules_or_a_networks_values(address, client, controller, words):
    keys = {"engine": "equations", "steps": 600, "copies": 2, "validation": False}
    with open_page(0) as page, Visitor(page.url) as visitor, ThreadPoolExecutor() as pool:
        viewer = Viewer(page, client, FOLLOW)
        wait_for(page.get_clients)
        _, done = learn_watched(address, viewer, pool, "cartpole", controller, keys)

        tick_until(viewer, lambda: viewer.playback.notes.values is not None)
        viewer.tick()
        visitor.sees(words)
        if controller == "dqn":  # which does not use the scene's bins
            tick_until(viewer, lambda: viewer.player.telemetry.sees)
            now = viewer.playback.snapshot(viewer.viewport.looks, viewer.player.telemetry, None)
            assert not now.bins

        viewer.choose_pace(FULL)
        tick_until(viewer, done.done)


def test_a_floors_colours_are_those_of_the_episode_on_show(client):
    world, player = client.open("grid", settings={"layout": "S.G"}), Player(client, False)
    player.show(feed := player.open(world.token))
    looks, reply = looks_of(feed.spec, feed.scenery), world.reset()
    for step in range(1, 7):  # three episodes, of which the last has no floor
        reply = world.step([1])
        if step in (1, 3):
            floor = {"bounds": [0, 0, 1, 1], "cell": 1.0, "values": [[step]]}
            world.ask("publish", insight={"notes": [[reply["watched"], {"floor": floor}]]})
            player.telemetry.take(feed.direct())
    player.playback.add(feed.frames())
    shown = []
    while player.playback.coming:
        player.playback.begin_next()
        floor = player.snapshot(looks).floor
        shown.append(floor and floor.values.item())

    assert shown == [None, 1, 1, None, 3, 3, None, None, None, None]
