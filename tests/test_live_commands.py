"""`robosim watch` and `robosim serve --watch`, as a user runs them."""

import json
import os
import sys

import psutil
import pytest
import zmq
from driving import robosim, wait_for
from serving import alive
from visiting import Visitor, at_a_terminal

from robosim.views.live.display_tab import FULL


@pytest.fixture(scope="module")
def unattended(tmp_path_factory, address):
    folder = tmp_path_factory.mktemp("watch")
    command = ["watch", "maze", "--episodes", 60, "--out", "run", "--connect", address, "--port", 0]
    return folder, robosim(*command, "--json", cwd=folder, input="", timeout=600)


def gone(processes):
    return wait_for(lambda: not any(map(alive, processes)))


def test_without_a_terminal_it_learns_saves_tests_and_exits(unattended):
    folder, done = unattended
    result = json.loads(done.stdout)
    assert "http://127.0.0.1:" in done.stderr
    assert (result["episodes"], result["test"]["success_rate"]) == (60, 1.0)
    assert {"policy.npz", "report.png", "film.gif"} <= {
        it.name for it in (folder / "run").iterdir()
    }


@pytest.mark.slow
def test_a_run_plays_and_can_be_learned_again_and_nothing_outlives_a_kill(unattended):
    folder, _ = unattended
    with at_a_terminal("watch", "run", cwd=folder) as (process, url), Visitor(url) as visitor:
        visitor.sees("Playing")
        visitor.sees("60 episodes")
        visitor.sees("Table and policy")
        visitor.set("Scene", "../run")
        visitor.sees("unknown choice")

        visitor.set("α step size", 0.3)
        visitor.sees("A restart will use this value")
        visitor.click(7, 0)  # the wall beside the goal
        visitor.sees("2: q-learning</b>, α 0.3")
        visitor.sees("1: q-learning")
        visitor.set("Learning", FULL)
        visitor.sees("Test: ")
        again = json.loads(next(folder.glob("runs/*/run.json")).read_text())
        assert again["scene"]["layout"].startswith("........G\n")
        assert (again["parameters"]["alpha"], again["budget"]["episodes"]) == (0.3, 60)

        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        assert len(children) >= 3
        assert gone(children)


@pytest.mark.slow
def test_serve_shows_a_strangers_world_and_passes_on_a_parameter(tmp_path):
    command = ("serve", "--bind", "tcp://127.0.0.1:0", "--watch")
    with (
        at_a_terminal(*command, cwd=tmp_path) as (process, address),
        zmq.Context.instance().socket(zmq.REQ) as socket,
    ):
        url = process.stdout.readline().split()[-1]
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(address)

        def ask(op, **fields):
            socket.send_json({"op": op, **fields})
            return socket.recv_json()

        ask("open", scene="maze")
        world = ask("open", scene="cliff", copies=2)["world"]
        ask("reset", world=world)
        assert "watched" not in ask("step", world=world, action=[0, 0])
        with Visitor(url) as visitor:
            visitor.sees("guest: unnamed on cliff")
            wait_for(lambda: "watched" in ask("step", world=world, action=[0, 0]))
            insight = {"q": [[1.0, 2.0, 3.0, 4.25]] * 48, "parameters": {"epsilon": 0.1}}
            ask("publish", world=world, insight=insight)
            visitor.sees(">4.25<")
            visitor.set("ε exploring", 0.3)
            changes = wait_for(lambda: ask("publish", world=world)["parameters"])
        assert changes == {"epsilon": 0.3}
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        assert gone(children)


def test_bad_input_is_refused_before_any_page_opens(tmp_path, address):
    done = robosim("watch", "arnea", "--connect", address, cwd=tmp_path, status=2, env=quiet())
    assert "did you mean 'arena'" in done.stderr
    assert not done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="there is always a display")
def test_the_window_says_when_there_is_no_display(tmp_path):
    assert "no display" in robosim("watch", "--gui", cwd=tmp_path, status=2, env=quiet()).stderr


def quiet():
    return {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "ROBOSIM_TRACEBACK")}
