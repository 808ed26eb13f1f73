"""The live view in a real browser."""

import json

import numpy as np
import pytest
from driving import press_ctrl_c, wait_for
from visiting import at_a_terminal

from robosim.client.connection import Client
from robosim.client.private import PrivateService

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


@pytest.mark.slow
def test_a_person_watches_pauses_tunes_and_moves_an_obstacle(browse, tmp_path):
    (tmp_path / "pillar.toml").write_text(SCENE)
    with (
        PrivateService(operator_key="key") as service,
        Client(service.address, timeout=120) as client,
        at_a_terminal(
            "watch", "pillar.toml", "--out", "run", "--connect", service.address, cwd=tmp_path
        ) as (process, url),
    ):
        page = browse(url)

        def curve():
            return len(page.locator("polyline").first.get_attribute("points").split())

        def picture():
            return page.picture(clip={"x": 0, "y": 0, "width": 590, "height": 640})

        def look():
            world = client.request({"op": "worlds", "key": "key"})["worlds"][0]["world"]
            return client.request({"op": "follow", "world": world, "frames": 0, "spec": True})[
                "look"
            ]

        page.sees("This episode: step")
        page.open_tab("Convergence")
        points, first = wait_for(curve), picture()
        wait_for(lambda: curve() > points and picture() != first)

        page.open_tab("Display")
        page.press("Pause")
        page.sees("Paused")
        page.open_tab("Parameters")
        page.sees("ε exploring")
        (epsilon := page.locator("input:visible").nth(2)).fill("20")
        page.sees("ε is from 0 to 1, so 20 was not taken.")
        page.enter("Wheel noise", "20")
        page.sees("from 0 to 1, not 20.")
        epsilon.fill("0.5")
        page.sees("ε = 0.5.")  # the controller's own words

        before = look()
        page.mouse.move(298, 290)
        page.mouse.down()
        page.mouse.move(330, 230, steps=3)
        wait_for(lambda: np.abs(look()["ranges"] - before["ranges"]).max() > 0.3)
        page.mouse.up()
        assert look()["pose"] == before["pose"]

        page.sees("You moved an obstacle.")
        page.become_a_phone()
        page.picture()
        page.touch((300, 225), (300, 210), (295, 195))
        page.sees("You moved the goal.")
        assert look()["goal"] == pytest.approx([1.9, -1.3], abs=0.25)
        for tab in ("Display", "Parameters", "Q values", "Convergence"):
            page.open_tab(tab)
            page.get_by_role("tab", name=tab, selected=True).wait_for()
            assert page.cut_off == []

        page.close()
        press_ctrl_c(process)
        assert process.wait(60) == 130
    saved = json.loads((tmp_path / "run/run.json").read_text())
    assert saved["latest_parameters"]["epsilon"] == 0.5 != saved["parameters"]["epsilon"]
    changes = {(it["key"], it["value"]) for it in saved["changes"]}
    assert changes >= {("epsilon", 0.5), ("world", "moved an obstacle")}
    assert ("epsilon", 20) not in changes
