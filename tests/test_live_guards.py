"""The page is for this machine's user alone, and trusts neither its visitors nor any controller."""

import http.client
import socket
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import psutil
import pytest
from driving import wait_for
from hypothesis import given
from hypothesis import strategies as st
from visiting import Visitor
from websockets.exceptions import InvalidStatus

from robosim.api.watching import open_in_browser
from robosim.client.connection import Client
from robosim.client.protocol import Refusal
from robosim.views.live.display_tab import FULL
from robosim.views.live.page import open_page
from robosim.views.live.viewer import Viewer
from robosim.world.loader import load_scene
from robosim.world.looks import ending_of

HOSTILE = '"><iframe src=x onload=go()></iframe>![a](b)'


@pytest.fixture(scope="module")
def page():
    with open_page(0) as page:
        yield page


@pytest.fixture(scope="module")
def viewer(page, address):
    with Client(address, timeout=120) as client:
        yield Viewer(page, client, FULL)


@pytest.fixture(scope="module")
def visitor(page, viewer):
    with Visitor(page.url) as visitor:
        wait_for(page.get_clients)
        yield visitor


def tick_until(viewer, condition):
    wait_for(lambda: (viewer.tick(), condition())[1])


def get(page, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", page.get_port())
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def test_the_page_listens_on_loopback_only(page):
    sockets = psutil.Process().net_connections()
    listening = [it.laddr for it in sockets if it.status == "LISTEN"]
    assert [ip for ip, port in listening if port == page.get_port()] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # through a tunnel
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example"}, 403),
        ({"Host": "[bad"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_forbidden(page, headers, expected):
    assert get(page, f"/{page.secret}/", **headers).status == expected


@pytest.mark.parametrize("path", ["/", "/index.html", "/{short}/", "/{secret}0/", "/?{secret}"])
def test_the_page_and_its_websocket_need_the_secret(page, path):
    path = path.format(secret=page.secret, short=page.secret[:-1])
    refusal = get(page, path)
    assert refusal.status == 403 and b"whole address that robosim printed" in refusal.read()
    with pytest.raises(InvalidStatus, match="403"):
        Visitor(f"http://127.0.0.1:{page.get_port()}{path}")


def test_the_secret_is_left_in_no_cookie_and_passed_on_to_no_other_site(page):
    headers = get(page, f"/{page.secret}?fixedDpr=1").headers
    assert (headers["Set-Cookie"], headers["Referrer-Policy"]) == (None, "no-referrer")


def test_the_browser_is_given_a_private_file_in_place_of_the_secret(page, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("robosim.api.watching.KEPT_SECONDS", 0)
    monkeypatch.setenv("BROWSER", "true")
    opened = []

    def browser(given):
        file = Path(url2pathname(urlsplit(given).path))
        opened.append((given, file.read_text(), file.parent.stat().st_mode & 0o777))

    monkeypatch.setattr("webbrowser.open", browser)
    open_in_browser(page.url)
    given, content, mode = wait_for(lambda: opened)[0]

    assert page.secret not in given and f"url={page.url}" in content and mode == 0o700
    wait_for(lambda: not any(tmp_path.iterdir()))


def test_a_tunnel_may_forward_another_port(page):
    end = socket.create_connection(("127.0.0.1", page.get_port()))
    with Visitor(
        f"http://localhost:9000/{page.secret}", sock=end, origin="http://localhost:9000"
    ) as it:
        wait_for(lambda: it.packets)


def test_a_pause_outlasts_a_reload_but_not_the_page(client, monkeypatch):
    with open_page(0) as page:
        viewer = Viewer(page, client, FULL)
        with Visitor(page.url) as visitor:
            visitor.set("Pause")
            tick_until(viewer, lambda: viewer.pace.paused)
        tick_until(viewer, lambda: page.left_at)
        assert viewer.pace.paused
        monkeypatch.setattr("robosim.views.live.page.RELOAD_SECONDS", 0)
        viewer.tick()
        assert not viewer.pace.paused


@pytest.mark.slow
def test_driving_by_hand_ends_with_the_page_and_with_the_controllers_world(client, monkeypatch):
    (world := client.open("cliff")).reset()
    with open_page(0) as page:
        viewer = Viewer(page, client, FULL)
        viewer.show(world.token)
        viewer.hands.drive(True)
        monkeypatch.setattr("robosim.views.live.page.RELOAD_SECONDS", 0)
        page.left_at = 0.0
        viewer.tick()
        assert (viewer.hands.teleop, client.worlds) == (None, [world])

        page.left_at = None
        viewer.hands.drive(True)
        world.close()
        viewer.tick()
        assert (viewer.hands.teleop, client.worlds) == (None, [])


def test_another_site_cannot_open_the_websocket(page):
    with pytest.raises(InvalidStatus, match="403"):
        Visitor(page.url, origin="http://elsewhere.example")


def test_no_visitor_can_open_a_share_tunnel(page, viewer, visitor, monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", tunnel := Mock())
    visitor.send("ShareUrlRequest")
    visitor.set("Playback speed", "4×")  # heard after the request
    tick_until(viewer, lambda: viewer.pace.speed == 4)
    with pytest.raises(PermissionError):
        page.request_share_url()
    tunnel.assert_not_called()


def test_a_strangers_words_stay_text(viewer, visitor, client):
    axes = [{"name": HOSTILE, "feature": it, "edges": [0]} for it in ("x", "y")]
    keys = {"name": HOSTILE, "actions": [{"name": HOSTILE, "speed": 1}]}
    world = client.open(
        load_scene("arena", {**keys, "abstraction": {"axes": axes, "mirror": False}})
    )
    viewer.show(world.token)
    viewer.card.title = world.spec.scene
    viewer.begin_try(HOSTILE)
    world.reset()
    notes = [[world.step([0])["watched"], {"option": HOSTILE}]]
    world.ask("publish", insight={"q": np.ones((4, 1)), "phase": HOSTILE, "notes": notes})
    tick_until(
        viewer,
        lambda: "Phase: &quot;" in visitor.html and "Table and policy" in visitor.html,
    )

    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.extend([name, *dict(attributes)])
    parser.feed(visitor.html)
    assert visitor.html.count("&lt;iframe") >= 6
    assert not {"iframe", "onload"} & set(tags)
    assert "GuiMarkdownMessage" not in {it["type"] for it in visitor.widgets.values()}


def test_a_scene_with_no_way_to_succeed_shows_no_success(viewer, visitor, client):
    world = client.open(load_scene("tiger", {"name": "ti\x1bger", "step_limit": 1}))
    viewer.show(world.token)
    viewer.card.title = world.spec.scene
    tick_until(viewer, lambda: r"ti\x1bger" in visitor.html)

    assert ending_of(world.spec, "time-out")[0] == "ran its full length"
    assert "<small>success" not in visitor.html


@pytest.mark.parametrize(
    ("label", "value", "complaint"),
    [
        ("ε exploring", 1e9, "from 0 to 1"),
        ("ε exploring", float("nan"), "from 0 to 1"),
        ("Playback speed", "1000×", "unknown choice"),
    ],
)
def test_values_from_the_page_are_checked(viewer, visitor, label, value, complaint):
    viewer.parameters.show({"epsilon": 0.1}, None)
    viewer.parameters.show = Mock()  # so that the slider stays, whatever was last published
    visitor.set(label, value)
    tick_until(viewer, lambda: complaint in visitor.html)
    del viewer.parameters.show
    assert not viewer.tuned
    assert viewer.pace.speed <= 16


def test_the_first_digit_of_a_refused_number_is_not_taken(viewer, visitor):
    viewer.learning, viewer.tunable = False, {"epsilon": 0.1, "gamma": 0.9}
    viewer.parameters.show_idle(viewer.tunable)

    visitor.set("ε exploring", 1)
    visitor.set("ε exploring", 1.5)
    visitor.set("γ discount", 1)
    tick_until(viewer, lambda: "gamma" in viewer.tuned)

    assert viewer.tuned == {"gamma": 1}


numbers = st.floats() | st.integers(-(2**63), 2**63 - 1)
anything = st.recursive(
    numbers | st.text(max_size=3) | st.none(), lambda it: st.lists(it, max_size=4)
)


def table(rows, columns):
    return st.lists(
        st.lists(numbers, min_size=columns, max_size=columns), min_size=rows, max_size=rows
    )


def some_of(**parts):
    return st.fixed_dictionaries({}, optional={key: it | anything for key, it in parts.items()})


floors = some_of(
    bounds=st.just([0, 0, 1, 1]), cell=numbers, values=table(2, 2), blocked=table(2, 2)
)
notes = some_of(
    option=anything,
    state=numbers,
    option_number=numbers,
    subgoal=table(1, 2).map(lambda it: it[0]),
    belief=table(1, 4).map(lambda it: it[0]),
    traces=table(2, 3),
    floor=floors,
)


@pytest.mark.parametrize(
    "scene", [load_scene("grid", {"rows": 2, "columns": 2, "obstacles": 0}), load_scene("floor")]
)
def test_no_insight_can_break_the_viewer(viewer, visitor, client, scene, monkeypatch):
    monkeypatch.setattr("robosim.views.live.viewer.TICK", 0)
    world = client.open(scene)
    viewer.show(world.token)
    viewer.choose_pace("Follow")
    world.reset()
    tick_until(viewer, lambda: viewer.playback.past)

    @given(table(4, 4) | table(1, 2), some_of(epsilon=numbers, abstraction=anything), notes)
    def publish(q, parameters, said):
        viewer.playback.past[-1].notes = None
        insight = {"q": q, "parameters": parameters, "notes": [[0, said]]}
        world.ask("publish", insight=insight)
        assert viewer.tick() and viewer.playback.past[-1].notes is not None

    publish()
    viewer.choose_pace(FULL)


def test_a_malformed_insight_is_refused(client):
    with pytest.raises(Refusal, match="did you mean 'epsilon'"):
        client.open("maze").ask("publish", insight={"epsilom": 0.1})


def test_only_the_operator_lists_worlds(client):
    with pytest.raises(Refusal, match="only the service's own viewer"):
        client.request({"op": "worlds", "key": ""})
