"""One step explained on the page, and what the page shows of whatever is learning."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from driving import wait_for
from test_live_watching import learn_watched, tick_until
from visiting import Visitor, at_a_terminal

from robosim.abstraction.explanation import Choice
from robosim.views.live import painting
from robosim.views.live.choices import bars_of
from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.guards import open_page
from robosim.views.live.heat_map import HeatMap
from robosim.views.live.viewer import Viewer
from robosim.world.loader import load_scene
from robosim.world.looks import Snapshot, looks_of

NUMBER = r"\(?(−?[\d.]+(?:e−\d+)?)\)?"


def numbers_in(text, form):
    found = re.search(re.escape(form).replace("N", NUMBER), " ".join(text.split()))
    return [float(it.replace("−", "-")) for it in found.groups()]


@contextmanager
def paused(address, client, pace, *plan):
    """Yield a viewer that is paused on an explained step of a run."""
    with open_page(0) as page, Visitor(page.url) as visitor, ThreadPoolExecutor() as pool:
        viewer = Viewer(page, client, pace)
        wait_for(page.get_clients)
        progress, done = learn_watched(address, viewer, pool, *plan)
        try:
            viewer.player.pause_or_resume()
            viewer.player.single_step()
            tick_until(viewer, lambda: all(viewer.player.explanation) and viewer.player.choices)
            yield viewer, visitor, progress
        finally:
            viewer.leave()
            done.result()


def test_a_shove_while_paused_renews_the_choice_and_takes_no_step(address, client):
    keys = {"engine": "equations", "steps": 60, "copies": 1, "validation": False}
    with paused(address, client, FULL, "cartpole", "sarsa", keys) as (viewer, _, progress):
        tick_until(viewer, lambda: viewer.playback.share >= 1 and viewer.player.choices)
        steps, (before,) = progress.steps, viewer.player.choices
        viewer.hands.edit({"shove": 5.0}, "shoved the pole")
        tick_until(viewer, lambda: viewer.player.choices not in ((), (before,)))
        (after,), seen = viewer.player.choices, viewer.playback.after.observation
        assert seen[3] > 4 and progress.steps == steps
        assert viewer.tick().state == after.row == viewer.player.telemetry.abstraction(seen[None])
        viewer.player.single_step()
        tick_until(viewer, lambda: viewer.player.explanation[0] == (after,))
        assert progress.steps == steps + 1


def test_what_is_not_open_is_not_a_bar():
    choice = Choice(names=("swing", "stand", "wait"), values=(np.nan, -1.0, 3.0), taken=1)
    html = "".join(bars_of(choice))
    assert "swing" not in html and "1 not open" in html
    assert "left: 0.0%; width: 25.0%" in html and "left: 25.0%; width: 75.0%" in html


def test_each_of_the_tied_best_moves_has_an_arrow():
    def ink(*values):
        picture = painting.action_values(np.array([[values]], float), np.zeros((1, 1, 3), np.uint8))
        dark = picture.max(axis=2) < 70
        return [it.any() for it in (dark[42:56, 60:68], dark[60:68, 72:82], dark[72:86, 60:68])]

    assert ink(1, 1, 0, 0) == [True, True, False]
    assert ink(0, 1, 1, 0) == [False, True, True]


def test_a_crowded_map_leaves_out_what_never_occurs_and_names_its_cells(client):
    spec = client.open("hexapod").spec
    states, rng = spec.abstraction_named(), np.random.default_rng(0)
    whole = np.array([max(states.bins(it)[1:]) < 2 for it in range(states.states)])  # no leg broken
    q = rng.random((states.states, spec.actions))
    q[0, 5] = 7
    html = "".join(HeatMap(states, spec.action_names).picture(q, whole, None, tips=True))
    sizes = re.findall(r"</title></rect>", html), re.findall(r'<rect [^>]*width="([\d.]+)"', html)
    assert len(sizes[0]) == 3 * 2**6 and min(map(float, sizes[1])) > 12
    assert f"{states.describe(0).replace('<', '&lt;')}\n{spec.action_names[5]}: 7<" in html


def test_a_negative_value_hangs_below_its_line(client):
    world = client.open(load_scene("bandit", {"means": [-1.0, 3.0]}))
    chart = looks_of(world.spec, {}).draw(Snapshot(world.reset(look=True)["look"]))["chart 0"].parts
    line, low, high = (it.position[2] for it in chart["columns"])
    assert (high - line) / (low - line) == pytest.approx(-3)
    assert "true mean" in chart["title"].text and chart["name 0"].text == "arm 0\n−1"


@pytest.mark.slow
def test_a_broken_legs_swings_are_not_shown_as_choices(address, client):
    keys = {"steps": 20, "copies": 1, "validation": False}
    with paused(address, client, FOLLOW, "hexapod", None, keys) as (viewer, visitor, _):
        viewer.hands.edit({"broken_legs": [0]}, "broke a leg")
        tick_until(viewer, lambda: "32 not open" in visitor.html and viewer.player.choices)
        (choice,) = viewer.player.choices
        assert not np.isnan(choice.values[choice.taken])


@pytest.mark.slow
def test_a_teacher_pauses_on_any_tab_and_reads_the_update(browse, tmp_path):
    keys = "alpha=0.25", "gamma=0.9", "copies=1", "steps=100000000", "engine=equations"
    settings = [word for key in keys for word in ("--set", key)]
    with at_a_terminal("watch", "cartpole", "-c", "q-learning", *settings, cwd=tmp_path) as (
        _,
        url,
    ):
        page = browse(url, height=1000)
        page.sees("Keep a pole upright on a cart")
        page.open_tab("Q values")
        page.sees("states visited")
        page.get_by_role("button", name="Pause").click()
        page.sees("+ α δ")
        step = page.locator(".rs-step")
        for tab in ("Display", "Parameters", "Q values", "Convergence"):
            page.open_tab(tab)
            before = step.inner_text()
            page.get_by_role("button", name="Step", exact=True).click()
            wait_for(lambda: (it := step.inner_text()) != before and "α δ" in it)  # noqa: B023
            text = step.inner_text()
            old, alpha, error, new = numbers_in(text, "α δ = N + N × N = N")
            assert (alpha, new) == (0.25, pytest.approx(old + 0.25 * error, rel=2e-3, abs=1e-3))
            marked = step.locator(".rs-bars .rs-taken")
            shown = marked.locator("xpath=following-sibling::div[2]").inner_text()
            assert numbers_in(shown, "N") == [old]
            assert re.search("greedy|exploring", text) and "The world's reward" in text

        while "the episode ended" in (before := step.inner_text()):
            page.press("Step")
            wait_for(lambda: step.inner_text() != before)
        state = page.locator(".rs-state:not(.rs-step .rs-state)")
        states = []
        for side in ("left", "right", "right"):
            page.open_tab("Display")
            page.press(re.compile(f"Shove.*{side}"))
            page.sees("You shoved the pole")
            states.append(state.text_content())
        wait_for(lambda: len({*states, state.text_content()}) > 1)
        page.open_tab("Q values")
        page.sees("already made")
        page.set_viewport_size({"width": 1000, "height": 500})
        page.get_by_text("Pink box").scroll_into_view_if_needed()
        assert 0 < page.get_by_role("button", name="Step", exact=True).bounding_box()["y"] < 150
        shoved = state.text_content()
        page.press("Step")
        wait_for(lambda: step.locator(".rs-state").text_content() == shoved)


@pytest.mark.slow
def test_the_table_and_sliders_are_those_of_the_skill_that_practises(browse, tmp_path):
    with at_a_terminal("watch", "traps", "--steps", "10000000", cwd=tmp_path) as (_, url):
        page = browse(url, height=1000)
        page.sees("A U-shaped trap")
        page.open_tab("Q values")
        page.sees("The skill 'seek'")
        page.sees("front left")
        page.open_tab("Parameters")
        page.sees("γ = 0.9,")  # the policy over options has 0.98
        page.locator("input:visible").first.fill("0.375")
        page.sees("α = 0.375")
        page.press("Pause")
        page.sees("+ 0.375 ×")


@pytest.mark.slow
def test_a_planner_has_no_sliders_and_its_charts_are_labelled(browse, tmp_path):
    with at_a_terminal("watch", "tiger", "-c", "belief", cwd=tmp_path) as (_, url):
        page = browse(url, height=1000)
        page.open_tab("Parameters")
        page.sees("Nothing that is running now has an α")
        assert "step size" not in page.text
        page.sees("Playing")
        page.press("Pause")
        page.sees("No value is learned")
        page.sees("listen")
