"""One step explained on the page, and what the page shows of whatever is learning."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import pytest
from driving import wait_for
from test_live_watching import learn_watched, tick_until
from visiting import Visitor, at_a_terminal

from robosim.abstraction.explanation import Choice
from robosim.views.live import painting
from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.page import open_page
from robosim.views.live.step_panel import bars_of
from robosim.views.live.values_tab import HeatMap
from robosim.views.live.viewer import Viewer
from robosim.world.loader import load_scene
from robosim.world.looks import Snapshot, looks_of

NUMBER = r"\(?(−?[\d.]+(?:e−\d+)?)\)?"
WORDS_AND_MARKED_VALUE = """(step) => [
  step.innerText, step.querySelector(".rs-bars .rs-taken + * + .rs-number")?.innerText]"""


def numbers_in(text, form):
    found = re.search(re.escape(form).replace("N", NUMBER), " ".join(text.split()))
    assert found, text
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


@pytest.mark.slow
def test_a_drag_while_paused_renews_the_state_and_its_sectors(address, client):
    keys = {"engine": "equations", "steps": 40, "copies": 1, "scatter": 0}
    keys |= {"start": [0.0, 0.0, 0.0], "goal": [2.0, 0.0]}
    with paused(address, client, FOLLOW, "arena", None, keys) as (viewer, visitor, _):
        tick_until(viewer, lambda: viewer.tick().ahead)
        for y, goal in ((2.0, "≥ 68.8°"), (-2.0, "< -68.8°")):
            viewer.hands.edit({"move": "goal", "index": 0, "to": [-1.0, y]}, "moved the goal")
            tick_until(viewer, lambda goal=goal: goal in str(viewer.player.choices))
            bins, index = viewer.tick().bins[0]
            assert bins.words(index) == goal
        tick_until(viewer, lambda: "lit sector" in visitor.html)


@pytest.mark.slow
def test_a_paused_picture_names_the_option_whose_values_are_on_show(address, client):
    layout = "S.#..#..\n........\n..#..#.G"
    keys, options = {"layout": layout, "steps": 3000, "copies": 1}, set()
    with paused(address, client, FOLLOW, "four-rooms", "options", keys) as (viewer, _, _):
        viewer.display.set_speed(16)
        while len(options) < 2:
            tick_until(viewer, lambda: viewer.tick().ahead or viewer.playback.outcome)
            if (now := viewer.tick()).ahead:
                assert now.notes.option == viewer.player.choices[-1].action
                options.add(now.notes.option)
            number = viewer.playback.after.number
            viewer.player.single_step()
            tick_until(viewer, lambda last=number: viewer.playback.after.number > last)


@pytest.mark.parametrize(
    ("scene", "said", "unsaid"),
    [
        ("wander", "blue disc is the start.", "goal|sector|flag"),
        ("cliff", "red cell", "values|arrow"),
        ("swingup", "once it is up", "Green"),
    ],
)
def test_the_key_names_only_what_is_drawn(client, scene, said, unsaid):
    world = client.open(load_scene(scene, {} if scene == "cliff" else {"engine": "equations"}))
    now, looks = Snapshot(world.reset(look=True)["look"]), looks_of(world.spec, world.scenery())
    key = " ".join(looks.legend(now))
    assert said in key and not re.search(unsaid, key)


def test_a_board_has_its_marks_and_the_values_of_its_empty_squares(client):
    world = client.open(load_scene("tic-tac-toe", {"opponent": "self"}))
    world.reset()
    world.step([4])
    reply, looks, values = world.step([2], look=True), looks_of(world.spec, {}), np.arange(9) / 10
    assert "value 8" not in looks.draw(Snapshot(reply["look"], values=values))  # another board's
    drawing = looks.draw(
        Snapshot(reply["look"], values=np.where(reply["allowed"][0], values, np.nan))
    )
    assert {it for it in drawing if it[0] in "XO"} == {"X 4", "O 2"}
    assert drawing["value 8"].text == "0.8" and "value 4" not in drawing


def test_the_map_has_tied_arrows_and_a_predictions_numbers(client):
    def texts(scene, names, row):
        states = client.open(scene).spec.abstraction_named()
        q, visited = np.tile(row, (states.states, 1)), np.ones(states.states, bool)
        return re.findall(
            ">([^<]+)</text>", HeatMap(states, names).picture(q, visited, None, False)[0]
        )

    assert texts("grid", ("up", "right", "down", "left"), [0.0, 1, 1, 0]).count("→↓") == 64
    assert texts("random-walk", ("value",), [-0.25]).count("-.25") == 19


def test_what_is_not_allowed_is_not_a_bar():
    choice = Choice(names=("swing", "stand", "wait"), values=(np.nan, -1.0, 3.0), taken=1)
    html = "".join(bars_of(choice))
    assert "swing" not in html and "1 not allowed" in html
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
        tick_until(viewer, lambda: "32 not allowed" in visitor.html and viewer.player.choices)
        (choice,) = viewer.player.choices
        assert not np.isnan(choice.values[choice.taken])


@pytest.mark.slow
def test_a_teacher_pauses_on_any_tab_and_reads_the_update(browse, tmp_path):
    keys = "alpha=0.25", "gamma=0.9", "copies=1", "steps=100000000", "engine=equations"
    keys += ("time_limit=8",)
    settings = [word for key in keys for word in ("--set", key)]
    with at_a_terminal("watch", "cartpole", "-c", "q-learning", *settings, cwd=tmp_path) as (
        _,
        url,
    ):
        page = browse(url, height=1000)
        page.sees("Keep a pole upright on a cart for 8 s")
        page.open_tab("Q values")
        page.sees("states visited")
        page.get_by_role("button", name="Pause").click()
        page.sees("+ α δ")
        step = page.locator(".rs-step")

        def next_step(before):
            """A pause lets a few steps by, so the words and the bar are read at one instant."""
            text, shown = step.evaluate(WORDS_AND_MARKED_VALUE)
            return text != before and "α δ" in text and (text, shown)

        for tab in ("Display", "Parameters", "Q values", "Convergence"):
            page.open_tab(tab)
            before = step.inner_text()
            page.get_by_role("button", name="Step", exact=True).click()
            text, shown = wait_for(partial(next_step, before))
            old, alpha, error, new = numbers_in(text, "α δ = N + N × N = N")
            assert (alpha, new) == (0.25, pytest.approx(old + 0.25 * error, rel=2e-3, abs=1e-3))
            assert numbers_in(shown, "N") == [old]
            assert re.search("greedy|exploring", text) and "The world's reward" in text
            assert re.search("The return adds the test's, which is [01]", text)

        while "the episode ended" in (before := step.inner_text()):
            page.press("Step")
            wait_for(lambda: step.inner_text() != before)
        state = page.locator(".rs-state:not(.rs-step .rs-state)")
        unshoved = state.text_content()
        page.open_tab("Display")
        # The pole may be turning so fast one way that no shove that way changes its bin.
        for side in ("left", "right"):
            for _ in range(4 if side == "left" else 12):
                page.press(re.compile(f"Shove.*{side}"))
            page.sees("You shoved the pole")
            with suppress(AssertionError):
                wait_for(lambda: state.text_content() != unshoved, 15)
                break
        assert state.text_content() != unshoved
        page.open_tab("Q values")
        page.sees("already made")
        page.set_viewport_size({"width": 1000, "height": 500})
        page.get_by_text("Pink box").scroll_into_view_if_needed()
        assert 0 < page.get_by_role("button", name="Step", exact=True).bounding_box()["y"] < 150
        before = step.inner_text()
        page.press("Step")  # which comes after any shoves that are still on their way
        wait_for(partial(next_step, before))
        assert step.locator(".rs-state").text_content() != unshoved


@pytest.mark.slow
def test_the_table_and_sliders_are_those_of_the_skill_that_practises(browse, tmp_path):
    with at_a_terminal("watch", "traps", "--steps", "10000000", cwd=tmp_path) as (_, url):
        page = browse(url, height=1000)
        page.sees("a U-shaped trap")
        page.open_tab("Q values")
        page.sees("the skill 'seek' practises")
        page.sees(re.compile("^The skill 'seek'$"))
        page.sees("front left")
        page.open_tab("Parameters")
        page.sees("γ = 0.9,")  # the policy over options has 0.98
        page.locator("input:visible").first.fill("0.375")
        page.sees("α = 0.375")
        page.press("Pause")
        page.sees("+ 0.375 ×")


@pytest.mark.slow
def test_a_planner_has_no_sliders_and_no_td_error(browse, tmp_path):
    with at_a_terminal("watch", "tiger", "-c", "belief", cwd=tmp_path) as (_, url):
        page = browse(url, height=1000)
        page.open_tab("Parameters")
        page.sees("Nothing that is running now has an α")
        assert "step size" not in page.text
        page.sees("Playing")
        page.sees("Test: ")
        wait_for(lambda: page.press("Step") or "No value is learned" in page.text)
        page.sees(re.compile("^tiger-(left|right)$"))
        wait_for(lambda: page.press("Step") or "drawn anew, so the old belief" in page.text)
        page.open_tab("Convergence")
        page.sees("Steps in an episode")
        assert "TD error" not in page.text and "exploration included" not in page.text
