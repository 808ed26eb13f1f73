"""The live view in a real browser."""

import json
import shutil
import signal

import numpy as np
import pytest
from driving import wait_for
from visiting import at_a_terminal

from robosim.client.connection import Client
from robosim.client.private import PrivateService

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
OFFLINE += "--disable-component-update --disable-sync"
SCENE = """
extends = "arena"
scatter = 0
start = [-2.0, -2.0, 0.0]
goal = [2.0, -2.0]
time_limit = 2.0
obstacles = [{ shape = "cylinder", at = [0.0, 0.0], radius = 0.8 }]
lidar = { beams = 32, field_of_view = 6.3, range = 9.0 }
train = { steps = 10_000_000, copies = 2 }
"""


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
@pytest.mark.slow
def test_a_person_watches_pauses_tunes_and_moves_an_obstacle(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    (tmp_path / "pillar.toml").write_text(SCENE)
    with (
        PrivateService(operator_key="key") as service,
        Client(service.address, timeout=120) as client,
        at_a_terminal(
            "watch", "pillar.toml", "--out", "run", "--connect", service.address, cwd=tmp_path
        ) as (process, url),
        playwright.sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE.split())
        page = browser.new_page(viewport={"width": 1000, "height": 640})
        page.set_default_timeout(120_000)
        page.goto(f"{url}/?fixedDpr=0.4")  # few pixels, since they are drawn without a GPU
        page.add_style_tag(content=".mantine-Notification-root { display: none }")

        def press(name):
            page.get_by_role("button", name=name).dispatch_event("click")

        def curve():
            return len(page.locator("polyline").first.get_attribute("points").split())

        def picture():
            return page.screenshot(clip={"x": 0, "y": 0, "width": 590, "height": 640})

        def look():
            world = client.request({"op": "worlds", "key": "key"})["worlds"][0]["world"]
            return client.request({"op": "follow", "world": world, "frames": 0, "spec": True})[
                "look"
            ]

        def open_tab(name):
            page.get_by_role("tab", name=name).click(force=True)

        page.get_by_text("This episode: step").wait_for()
        open_tab("Convergence")
        points, first = wait_for(curve), picture()
        wait_for(lambda: curve() > points and picture() != first)

        open_tab("Display")
        press("Pause")
        page.get_by_text("Paused").wait_for()
        open_tab("Parameters")
        page.get_by_text("ε exploring").wait_for()
        page.locator("input:visible").nth(2).fill("0.5")
        page.get_by_text("ε = 0.5.").wait_for()  # the controller's own words

        before = look()
        page.mouse.move(298, 290)
        page.mouse.down()
        page.mouse.move(330, 230, steps=3)
        wait_for(lambda: np.abs(look()["ranges"] - before["ranges"]).max() > 0.3)
        page.mouse.up()
        assert look()["pose"] == before["pose"]

        browser.close()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    saved = json.loads((tmp_path / "run/run.json").read_text())
    assert saved["parameters"]["epsilon"] == 0.5
    changes = {(it["key"], it["value"]) for it in saved["changes"]}
    assert changes == {("epsilon", 0.5), ("world", "moved an obstacle")}
