"""A slow page skips pictures, and never falls behind or shows parts of two."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from driving import wait_for
from visiting import Visitor, at_a_terminal

from robosim.service.recording import Frame
from robosim.views.live.page import AHEAD, RECEIPT, open_page
from robosim.views.live.player import Pace, Playback

# Holds back every frame, and counts the messages that the page is given meanwhile.
HOLD_BACK = """() => {
  const queue = __viserMutable.messageQueue, push = queue.push, frame = requestAnimationFrame;
  const held = [];
  window.given = 0;
  queue.push = (message) => (given++, push(message));
  window.requestAnimationFrame = (callback) => held.push(callback);
  window.letGo = () => { window.requestAnimationFrame = frame; held.forEach((it) => frame(it)) };
}"""
# Notes where the robot and the foot of its ray are, each time that the scene is drawn.
WATCH_RAY = """() => {
  const {scene, nodeRefFromName: nodes} = __viserMutable;
  window.drawn = [];
  scene.onAfterRender = () => nodes["/ray"].traverse(({geometry}) => {
    if (geometry?.attributes.instanceStart)
      drawn.push([nodes["/robot"].position.x, geometry.attributes.instanceStart.getX(0)]);
  });
}"""


@pytest.fixture
def page():
    with open_page(0) as page:
        yield page


def test_a_tab_that_has_not_drawn_is_sent_only_the_newest_whole_picture(page):
    numbers = [page.gui.add_number(str(it), 0) for it in range(200)]
    with Visitor(page.url, origin=page.url.rsplit("/", 2)[0]) as slow, Visitor(page.url) as quick:
        slow.widget("199")
        for picture in range(1, 6):
            with page.atomic():
                for number in numbers:
                    number.value = picture
            wait_for(lambda picture=picture: quick.widget("199")["value"] == picture)
        assert slow.widget("0")["value"] == 0
        before = slow.packets

        slow.send("GuiUpdateMessage", uuid=RECEIPT, updates={})
        wait_for(lambda: slow.widget("199")["value"] == 5)
        assert (slow.packets - before, slow.widget("0")["value"]) == (1, 5)


def test_steps_that_were_taken_while_the_viewer_was_stalled_are_skipped():
    frames = [Frame(number, {}, None, length=number) for number in range(1, 1001)]
    spec = SimpleNamespace(dt=0, one_body=False)
    feed, playback = SimpleNamespace(frames=lambda: frames, spec=spec), Playback()
    Pace(following=True).collect(feed, playback)

    assert (playback.after.number, len(playback.coming)) == (1000, 0)


@pytest.mark.parametrize(("before", "kept"), [(400, 407), (600, 1)])
def test_only_a_fast_world_rests_from_recording_and_it_wakes_to_its_present(client, before, kept):
    with client.open("cliff") as world:
        world.reset()
        world.ask("follow")
        for _ in range(before):
            world.step([0])
        world.ask("follow", frames=0, rest=True)
        replies = [world.step([1]) for _ in range(7)]
        frames = [Frame(*it) for it in world.ask("follow")["frames"]]

    assert (len(frames), frames[-1].number) == (kept, replies[-1]["watched"])
    assert (frames[-1].length, frames[-1].action) == (before + 7, 1)
    assert np.array_equal(frames[-1].observation, replies[-1]["observation"][0])


@pytest.mark.slow
def test_a_browser_whose_drawing_is_held_back_keeps_up_and_keeps_the_robot_with_its_ray(
    page, browse
):
    words, robot = page.gui.add_html("picture 0"), page.scene.add_frame("/robot")
    ray = page.scene.add_line_segments("/ray", np.array([[[0, 0, 0], [0, 1, 0.0]]]), (0, 0, 0))

    def draw(pictures, witness):
        for number in pictures:
            with page.atomic():
                words.content, robot.position = f"picture {number}.", (number / 128, 0, 0)
                ray.points = np.array([[[number / 128, 0, 0], [0, 1, 0]]], np.float32)
            witness.sees(f"picture {number}.")

    tab = browse(page.url)
    tab.sees("picture 0")
    tab.wait_for_function("__viserMutable.nodeRefFromName['/ray']?.children.length")
    with Visitor(page.url) as witness:
        tab.evaluate(WATCH_RAY)
        draw(range(1, 41), witness)
        tab.sees("picture 40.")
        tab.evaluate(HOLD_BACK)
        draw(range(41, 101), witness)
        tab.evaluate("letGo()")
        tab.sees("picture 100.")

    assert 0 < tab.evaluate("given") <= 3 * (AHEAD + 1)  # of the 180 that there were
    drawn = np.array(tab.evaluate("drawn"))
    assert len(np.unique(drawn[:, 0])) > 2
    assert np.array_equal(drawn[:, 0], drawn[:, 1])


@pytest.mark.slow
def test_traps_learns_on_while_its_page_is_held_back_and_the_page_catches_up(browse, tmp_path):
    def steps_in(html):
        return int(re.search(r"([\d,]+)</b><small>steps", html)[1].replace(",", ""))

    with at_a_terminal("watch", "traps", "--steps", "10000000", cwd=tmp_path) as (_, url):
        tab = browse(url)
        tab.sees("This episode: step")
        with Visitor(url) as witness:
            witness.set("Learning", "Full speed")
            tab.evaluate(HOLD_BACK)
            packets, steps = witness.packets, steps_in(witness.html)
            wait_for(lambda: witness.packets > packets + 100)
            wait_for(lambda: steps_in(witness.html) > steps + 8000)
            behind, ahead = steps_in(tab.content()), steps_in(witness.html)
            assert behind < ahead - 4000
        tab.evaluate("letGo()")
        wait_for(lambda: steps_in(tab.content()) >= ahead)
        tab.press("Pause")
        tab.sees("The last step")
