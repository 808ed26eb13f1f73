"""Other languages' JSON, and other systems' limits and faults."""

import io
import json
import os
import socket
import subprocess
import sys
import sysconfig
import tomllib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from driving import ROOT, WINDOWS, robosim, wait_for
from serving import ask, plain, serving

import robosim as api
from robosim.client.connection import Client
from robosim.client.processes import Child, WorkerPipe
from robosim.errors import BadInput
from robosim.shell import command_line, split_command
from robosim.world.bullet import pybullet
from robosim.world.loader import load_scene
from robosim.world.world import build_world

on_windows = pytest.mark.skipif(not WINDOWS, reason="only Windows has this limit")


@pytest.mark.parametrize(
    ("scene", "copies", "loose", "strict"),
    [
        ("cliff", 1, {"action": 1}, {"action": [1]}),
        ("cliff", 1, {"action": [1.0]}, {"action": [1]}),
        ("cliff", 2, {"action": [[0], [1.0]], "hold": 1.0}, {"action": [0, 1], "hold": [1]}),
        ("arena", 1, {"command": [0.2, 0.1]}, {"command": [[0.2, 0.1]]}),
        ("cartpole", 1, {"command": 2}, {"command": [[2.0]]}),
    ],
)
def test_json_as_matlab_writes_it(address, scene, copies, loose, strict):
    def stepped(number, step):
        world = ask(socket, {"op": "open", "scene": scene, "copies": number(copies)})["world"]
        assert ask(socket, {"op": "reset", "world": world, "seed": number(10**6)})["ok"]
        reply = ask(socket, {"op": "step", "world": world, "id": number(3), **step})
        ask(socket, {"op": "close", "world": world})
        return reply

    with plain(address) as socket:
        assert (reply := stepped(float, loose)) == stepped(int, strict) and reply["ok"]


def test_a_scene_as_matlab_writes_it(address):
    axis = {"feature": "angle", "edges": 0}
    scene = {"kind": "cartpole", "delay": 2.0, "abstraction": {"axes": axis}}
    with plain(address) as socket:
        opened = ask(socket, {"op": "open", "scene": scene})
        assert opened["spec"]["states"] == 2
        for wrong in ({"seed": 1.5}, {"seed": 1e300}, {"seeds": [1, 2]}, {"seeds": 1, "seed": 2}):
            assert not ask(socket, {"op": "reset", "world": opened["world"], **wrong})["ok"]
        assert ask(socket, {"op": "reset", "world": opened["world"], "seeds": 4.0})["ok"]


def test_a_long_temporary_folder(tmp_path):
    (folder := tmp_path / ("long" * 25)).mkdir()
    with serving(env=os.environ | {"TMPDIR": str(folder)}) as it, Client(it.address, 60) as client:
        assert client.open("cliff").reset()["state"] == [36]


def test_a_scan_of_more_rays_than_a_batch_holds(monkeypatch):
    """Bullet is given the batch size that it has on macOS."""
    bullet, scene = pybullet(), load_scene("arena", {"lidar": {"beams": 360}})
    expected, cast = build_world(scene, 16).reset(0)["observation"], bullet.rayTestBatch
    monkeypatch.setattr(bullet, "MAX_RAY_INTERSECTION_BATCH_SIZE", 4096)
    monkeypatch.setattr(bullet, "rayTestBatch", lambda *rays, **keys: cast(*rays, **keys)[:4095])
    np.testing.assert_array_equal(build_world(scene, 16).reset(0)["observation"], expected)


def test_children_do_not_inherit_the_pipe_that_a_service_waits_on(tmp_path):
    (tmp_path / "asked.py").write_text(
        "import os\ndef ask(link): link.send(os.path.samestat(os.fstat(0), os.stat(os.devnull)))"
    )
    with Child("asked:ask", PYTHONPATH=str(tmp_path)) as child:
        assert child.expect(bool)


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]

    assert robosim("--version").stdout == f"robosim {version}\n"
    assert api.__version__ == version


def test_a_message_that_arrives_in_pieces_is_whole():
    ours, theirs = socket.socketpair()
    ours.settimeout(60)  # then even MSG_WAITALL would return what has come so far
    message = os.urandom(3_000_000)
    with ours, theirs, ThreadPoolExecutor(1) as threads:
        threads.submit(WorkerPipe(theirs).send, message)
        assert WorkerPipe(ours).receive() == message


def pasted(line, cwd, status=0):
    """Run a line in the system's shell, which is cmd on Windows. Return all that it prints."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    options = {"cwd": cwd, "env": os.environ | {"PATH": path}, "timeout": 240}
    done = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
def test_any_word_passes_through_the_shell_as_it_is(tmp_path):
    words = ["", "a b", "(a)", "x=[1, 2]", "[ab]", "a&b", "a|b>c<d", "a^b", "it's", "!a!", "λ − ж"]
    words += ["100%", "%PATH%", "%%", "$PATH", "~", 'x=["a", "b & c"]', '"', 'a\\"b', "c:\\a b\\"]
    (tmp_path / "a").touch()  # which [ab] would match as a pattern
    echo = "import json; from robosim.shell import arguments; print(json.dumps(arguments()))"

    assert json.loads(pasted(command_line(sys.executable, "-c", echo, *words), tmp_path)) == words
    matched = pasted(command_line(sys.executable, "-c", echo) + " a* b*", tmp_path)
    assert json.loads(matched) == ["a", "b*"]


def test_a_programs_command_keeps_its_paths(tmp_path):
    words = [str(tmp_path / "O'Brien & co" / "learner #2"), "--rate", "0.5"]

    assert split_command(command_line(*words)) == words


@pytest.mark.slow
def test_a_printed_command_can_be_pasted(tmp_path, address):
    folder, name = "Ana's [1] (100%) & %PATH%", 'a "b" & %PATH%'
    train = ["robosim", "train", "grid", "--out", folder, "--steps", 32, "--no-report"]
    train += ["--set", "step_limit=2", "--set", "rows=2", "--set", "obstacles=0"]
    pasted(command_line(*train, "--set", f"description={name}", "--connect", address), tmp_path)
    assert api.load(tmp_path / folder).stored.plan.scene.description == name

    elsewhere = ["--connect", address, "--no-report"]
    other = command_line("robosim", "train", "cliff", "--out", folder, "--resume", *elsewhere)
    advice = pasted(other, tmp_path, status=2).partition("to go on with it: ")[2].strip()

    assert f"{folder} is finished" in pasted(f"{advice} {command_line(*elsewhere)}", tmp_path)


@pytest.mark.slow
def test_a_pipe_takes_every_sign():
    assert "α" in robosim("explain", "q-learning").stdout


@on_windows
@pytest.mark.parametrize("name", ["episodes.csv", "run.json"])
def test_a_run_waits_for_a_file_that_another_program_has_open(tmp_path, address, monkeypatch, name):
    import _winapi

    brief = {"steps": 32, "settings": {"step_limit": 2}, "report": False}
    run = api.train("grid", out=tmp_path, connect=address, **brief).stored
    run.save()
    only_readers = 1  # FILE_SHARE_READ, as Excel asks
    held = _winapi.CreateFile(
        str(tmp_path / name), _winapi.GENERIC_READ, only_readers, 0, _winapi.OPEN_EXISTING, 0, 0
    )
    monkeypatch.setattr(sys, "stderr", said := io.StringIO())
    run.progress.steps += 1
    with ThreadPoolExecutor(1) as threads:
        saving = threads.submit(run.save)
        wait_for(lambda: f"Waiting to write {tmp_path / name}" in said.getvalue() or saving.done())
        _winapi.CloseHandle(held)
        saving.result()

    assert said.getvalue() and api.load(tmp_path).steps == run.progress.steps


@on_windows
@pytest.mark.parametrize("name", ["nul", "runs/Aux.2", "try 12:30", "why?", "run."])
def test_a_name_that_windows_would_misread_is_refused(tmp_path, address, name):
    with pytest.raises(BadInput, match="on Windows a name cannot"):
        api.train("cliff", episodes=3, out=tmp_path / name, connect=address)

    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ImportError('numpy.core.multiarray failed')", "multiarray failed"),
        ("import its_own_need", "its_own_need"),
    ],
)
def test_a_broken_pybullet_is_not_called_missing(tmp_path, source, cause):
    (tmp_path / "pybullet.py").write_text(source)
    done = robosim("show", "cartpole", status=1, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert cause in done.stderr and "not installed" not in done.stderr
