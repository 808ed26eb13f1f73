"""Tries, and what a person makes, in a real browser."""

import json
import re
from statistics import median

import pytest
from driving import wait_for
from visiting import at_a_terminal

import robosim
from robosim.client.connection import Client
from robosim.client.private import PrivateService
from robosim.world.loader import load_scene

pytestmark = pytest.mark.slow
ORDERS = {"Faster": (0, 1), "Slower": (0, -1), "Turn left": (1, 1), "Turn right": (1, -1)}


def field(page, label):
    return page.get_by_label(label, exact=True)


def pick(page, label, option):
    field(page, label).first.click(force=True)
    page.get_by_role("option", name=option, exact=True).dispatch_event("click")


def entry(page, number):
    return page.locator(".rs-try", has_text=re.compile(f"^{number}: "))


def test_sarsa_and_q_learning_are_told_apart_on_the_cliff(browse, tmp_path, address):
    command = "watch", "cliff", "--no-report", "--connect", address
    with at_a_terminal(*command, cwd=tmp_path) as (_, url):
        page = browse(url, height=900)
        pick(page, "Learning", "Full speed")
        page.sees("Test: ")
        assert field(page, "Learning").first.is_enabled()  # for the next try
        pick(page, "Controller", "sarsa")
        page.sees("Try 2 is in runs/cliff-sarsa-1")
        page.open_tab("Convergence")
        entry(page, 2).locator("img").wait_for()

        first, second = (entry(page, it).inner_text() for it in (1, 2))
        assert first.startswith("1: q-learning\n") and second.startswith("2: sarsa\n")
        assert "A test: 13 steps" in first and "runs/cliff-q-learning-1" in first
        assert "mean return of -13 " in first and "500 episodes" in second
        returns = page.locator("svg.rs-clipped").first.locator("[stroke-opacity='0.65']").all()
        late = [it.get_attribute("points").split()[100:] for it in returns]
        q, sarsa = (median(float(it.split(",")[1]) for it in points) for points in late)
        assert q - sarsa > 10  # pixels, downwards
        assert "▼ down to" in page.text

        page.become_a_phone()
        page.sees("sarsa on cliff")
        page.open_tab("Convergence")
        page.sees("episodes of all copies")
        assert page.cut_off == []


def test_a_person_tunes_edits_saves_and_drives(browse, tmp_path, address):
    settings = "--set", "epsilon=0.1", "--set", "alpha=0.5", "--set", "step_limit=3"
    command = "watch", "grid", *settings, "--no-report", "--connect", address
    with at_a_terminal(*command, cwd=tmp_path) as (_, url):
        page = browse(url, height=900)
        page.sees("This episode: step")
        pick(page, "Learning", "Follow")
        page.press("Pause")
        page.sees("Paused")
        page.open_tab("Parameters")
        page.locator("input:visible").first.fill("0.25")
        page.sees("α = 0.25")
        page.enter("Rows", "6")
        page.enter("Chance of a slip", "0.125")
        page.enter("Obstacles", "500")
        page.press("Apply and restart")
        page.sees("500 would leave no path")
        assert [field(page, it).input_value() for it in ("Rows", "Obstacles")] == ["6", "500"]
        page.enter("Obstacles", "3")
        page.press("Apply and restart")
        page.sees("Try 2 is in")
        page.sees("This episode: step")

        page.enter("Columns", "9")
        page.mouse.click(300, 450)
        page.sees("Try 3 is in")
        assert [field(page, it).input_value() for it in ("Rows", "Columns")] == ["6", "9"]
        page.open_tab("Convergence")
        entry(page, 2).locator("img").wait_for()
        first, second = (entry(page, it).inner_text() for it in (1, 2))
        assert re.match(
            r"1: q-learning, α 0.5, .*obstacles 12.*\na at episode \d+: α → 0.25", first
        )
        assert re.match(r"2: q-learning, α 0.25, .*obstacles 3, chance of a slip 0.125\n\d", second)

        page.open_tab("Display")
        page.press("Save the scene")
        page.sees("Saved as grid-edited-1.toml")
        run = tmp_path / "runs/grid-q-learning-3"
        assert load_scene(tmp_path / "grid-edited-1.toml").layout == load_scene(run).layout != ""
        assert robosim.solve(tmp_path / "grid-edited-1.toml") == robosim.solve(run)
        assert json.loads((run / "run.json").read_text())["changes"] == []

        field(page, "Drive by hand").click(force=True)
        page.sees("Keys: I up · J left · K down · L right")
        page.sees("Driving by hand")
        page.keyboard.press("i")
        page.sees("This episode: step 1,")

        pick(page, "Controller", "sarsa")
        page.sees("Try 4 is in")
        page.open_tab("Convergence")
        assert entry(page, 4).inner_text().startswith("4: sarsa, α 0.25, ")


def test_the_balancers_buttons_drive_it(browse, tmp_path):
    with (
        PrivateService(operator_key="key") as service,
        Client(service.address, timeout=120) as client,
        at_a_terminal("watch", "balancer", "--connect", service.address, cwd=tmp_path) as (_, url),
    ):
        page = browse(url, height=900)
        page.sees("This episode: step")
        page.press("Pause")
        page.sees("Paused")

        def look(number):
            world = client.request({"op": "worlds", "key": "key"})["worlds"][number]["world"]
            follow = {"op": "follow", "world": world, "frames": 0, "spec": True}
            return client.request(follow)["look"]

        for button, (part, sign) in ORDERS.items():
            before = look(0)["wanted"][part]
            page.press(button)
            wait_for(lambda: sign * (look(0)["wanted"][part] - before) > 0.05)  # noqa: B023

        field(page, "Drive by hand").click(force=True)
        page.sees("Driving by hand")
        page.sees("Its motions are made by options")
        page.sees("Keys: I forward · J turn left · K stop · L turn right")
        standing = look(-1)["pitch"]
        page.get_by_role("button", name="backward", exact=True).dispatch_event("click")
        wait_for(lambda: look(-1)["pitch"] != standing)  # its fall is too brief to wait for
        field(page, "Drive by hand").click(force=True)
        page.sees("Paused")
