"""Other languages' JSON, and other systems' limits and faults."""

import os

import numpy as np
import pytest
from driving import robosim
from serving import ask, plain, serving

from robosim.client.connection import Client
from robosim.client.processes import Child
from robosim.world.bullet import pybullet
from robosim.world.loader import load_scene
from robosim.world.world import build_world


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
