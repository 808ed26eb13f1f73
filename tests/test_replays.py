"""A film as one HTML file, which plays in 3-D with no network."""

import base64
import io
import json
import re
from pathlib import Path

import msgspec
import numpy as np
import pytest
import zstandard
from browsing import AT_A_PERSONS_PACE
from driving import here
from PIL import Image

import robosim
from robosim.views import film

HOSTILE = "<!--<script><img src=x onerror=go()>"
ROOM = {"engine": "equations", "time_limit": 2}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(path):
    """Return a replay's captions, and the recording that viser's player reads."""
    page = Path(path).read_text("utf-8")
    packed = base64.b64decode(re.search('__VISER_EMBED_DATA__="(.*?)"', page)[1])
    data = zstandard.decompress(packed[8:])
    recording = msgspec.msgpack.decode(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return json.loads(re.search("<script>replay = (.*?)</script>", page)[1]), recording


@pytest.mark.slow
def test_a_replay_plays_from_a_file_and_asks_no_host_for_anything(browse, tmp_path):
    scene = f"extends = 'maze'\nname = '{HOSTILE}'\nlayout = 'S...\\n....\\n...G'"
    (tmp_path / "a.toml").write_text(scene.replace("'", '"'))
    run = robosim.train("a.toml", "q-learning", steps=2000, copies=4, settings={"step_limit": 30})
    path = run.film("replay.html").path
    stages = opened(path)[0]["stages"]
    tab, requests, errors = browse("about:blank"), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("websocket", lambda socket: requests.append(socket.url))
    tab.on("pageerror", lambda error: errors.append(error.message))
    # A request that the page's policy stopped would be told here.
    tab.on("console", lambda line: line.type == "error" and errors.append(line.text))

    tab.goto(f"{path.as_uri()}?fixedDpr=1")

    tab.wait_for_function("document.getElementById('clock').textContent.match(/step [1-9]/)")
    tab.keyboard.press("Space")  # it pauses, so only the button can bring the last stage's end
    tab.get_by_title(stages[-1]["title"]).dispatch_event("click")
    tab.wait_for_function(
        "(last) => element('title').textContent == last && element('ending').textContent",
        arg=stages[-1]["title"],
    )
    tab.keyboard.press("Space")
    tab.evaluate(AT_A_PERSONS_PACE)
    picture = np.asarray(Image.open(io.BytesIO(tab.picture())).convert("RGB"))[100:, :700]
    assert np.mean(picture.min(axis=2) > 200) > 0.05  # the pale slab, against a dark sky
    assert tab.evaluate("document.getElementById('panel').naturalWidth") == 2 * film.PANEL
    assert tab.title() == f"q-learning on {HOSTILE}" and len(stages) > 1
    assert [url for url in requests if not url.startswith(("data:", "blob:", path.as_uri()))] == []
    assert errors == [] and path.stat().st_size < 5e6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "keys"),
    [
        ("arena", ROOM),
        ("crowd", ROOM),
        ("cartpole", ROOM),
        ("hexapod", {"time_limit": 1}),
        ("lifts", {}),
        ("tiger", {"step_limit": 10}),
        ("tic-tac-toe", {}),
    ],
)
def test_each_kind_moves_in_its_replay(address, scene, keys):
    run = robosim.train(scene, "random", steps=64, settings=keys, connect=address)

    captions, recording = opened(path := run.film("replay.html"))

    calls = [time for time, message in recording["messages"] if "source" in message]
    moves = {time for time, message in recording["messages"] if "name" in message}
    assert len(calls) == len(captions["frames"]) and len(moves) > 1
    assert captions["frames"][-1][3] and path.path.stat().st_size < 5e6


@pytest.mark.slow
def test_a_replay_shows_a_bodys_own_trials_and_then_a_test():
    run = robosim.train("swingup", "model-based", steps=150, settings={"engine": "equations"})

    first, *_, last = opened(run.film("replay.html"))[0]["stages"]

    assert first["title"] == "Trial 1" and last["title"].startswith("A test")


@pytest.mark.slow
def test_a_replay_that_is_too_large_loses_frames_but_no_time(monkeypatch):
    run = robosim.train("arena", "random", steps=64, settings=ROOM | {"lidar.beams": 180})
    size = run.film("whole.html").path.stat().st_size

    monkeypatch.setattr(film, "MOST_BYTES", size - 1)
    assert run.film("less.html").path.stat().st_size < size
    (whole, long), (less, short) = opened("whole.html"), opened("less.html")
    assert len(less["frames"]) < len(whole["frames"]) and less["frames"][-1] == whole["frames"][-1]
    assert short["durationSeconds"] == pytest.approx(long["durationSeconds"])

    monkeypatch.setattr(film, "MOST_BYTES", 100_000)
    with pytest.raises(robosim.BadInput, match=r"write a \.gif"):
        run.film("none.html")


@pytest.mark.slow
def test_a_replay_obeys_the_flags_of_a_film(tmp_path):
    run = robosim.train("arena", "random", steps=64, settings=ROOM)
    (path := tmp_path / "mine.HTML").write_text("mine")

    with pytest.raises(robosim.BadInput, match="add --overwrite"):
        here("film", run.folder, "--out", path)
    assert path.read_text() == "mine"
    here("film", run.folder, "--out", path, "--overwrite", "--set", "time_limit=0.4")
    brief = opened(path)[0]
    here("film", run.folder, "--out", path, "--set", "time_limit=0.4", "--seed", 1)

    assert brief["frames"][-1][3].endswith("0.4 s") and opened(path)[0]["panels"] != brief["panels"]
