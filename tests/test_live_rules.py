"""What the live view shows of controllers that have no table over the scene's states."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from driving import wait_for
from test_live_watching import learn_watched, tick_until
from visiting import Visitor

from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.page import open_page
from robosim.views.live.viewer import Viewer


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

        viewer.choose_pace(FULL)
        tick_until(viewer, done.done)
