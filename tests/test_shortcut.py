"""Steps that go straight to a private service's worker."""

import os
import socket

import numpy as np
import psutil
import pytest
from serving import serving, workers_of

from robosim.client import codec
from robosim.client.connection import Unreachable
from robosim.client.protocol import Refusal
from robosim.client.shortcut import POSSIBLE, ShortcutClient, framed, name_of, read_frame
from robosim.errors import BadInput

pytestmark = pytest.mark.skipif(not POSSIBLE, reason="shortcuts need Linux")


@pytest.fixture(scope="module")
def service():
    with serving("--shortcuts", "--workers", 1) as service:
        yield service


@pytest.fixture
def direct(service):
    with ShortcutClient(service.address, 120) as client:
        yield client


def test_steps_pass_the_port_by_and_give_the_same_replies(service, direct, client):
    ours, theirs = (it.open("grid", 8, settings={"slip": 0.3}) for it in (direct, client))
    ours.reset(1), theirs.reset(1)
    service.process.suspend()
    try:
        for action in np.random.default_rng(0).integers(4, size=(50, 8)):
            np.testing.assert_equal(ours.step(action) | {"id": 0}, theirs.step(action) | {"id": 0})
        with pytest.raises(BadInput, match="between 0 and 3"):
            ours.step([9] * 8)
    finally:
        service.process.resume()


def test_a_large_reply_that_is_not_yet_read_holds_up_no_other_world(direct):
    large, small = direct.open("cliff", 4096), direct.open("cliff")
    large.reset(), small.reset()
    waiting = large.start_step([0] * 4096)

    assert [small.step([0])["length"][0] for _ in range(3)] == [1, 2, 3]
    assert direct.receive(waiting)["length"].tolist() == [1] * 4096


def test_a_viewer_can_still_hold_a_world(direct):
    world = direct.open("cliff")
    world.reset()
    world.ask("direct", until=1)
    world.ask("follow")
    world.step([0])
    held = world.start_step([0])
    direct.while_waiting.append(lambda: asked.append(world.ask("direct")["released"]))
    asked = []

    assert direct.receive(held)["length"][0] == 2
    assert asked[0] == 1
    assert world.step([0])["length"][0] == 3


def test_a_stuck_worker_is_given_up_on_and_a_dead_one_is_named(service, direct):
    stuck, dead = worlds = [direct.open("cliff") for _ in range(2)]
    for world in worlds:
        world.reset()
    worker = workers_of(service.process)[-1]
    worker.suspend()
    direct.timeout = 0.1
    with pytest.raises(Unreachable):
        stuck.step([0])
    direct.timeout, waiting = 120, dead.start_step([0])
    worker.kill()
    for pending in (waiting, dead.start_step([0])):
        with pytest.raises(Refusal, match="died"):
            direct.receive(pending)


@pytest.mark.skipif(not POSSIBLE or os.geteuid() != 0, reason="acting as another user needs root")
def test_another_user_is_turned_away(client):
    world = client.open("cliff")
    world.reset()
    request = framed(codec.encode({"op": "step", "world": world.token, "action": [0]}, True))
    with socket.socket(socket.AF_UNIX) as stranger, socket.socket(socket.AF_UNIX) as own:
        os.seteuid(65534)
        try:
            stranger.connect(name_of(world.token))
        finally:
            os.seteuid(0)
        assert stranger.recv(1) == b""
        own.connect(name_of(world.token))
        own.sendall(request)
        assert codec.unpack(read_frame(own))["length"][0] == 1


def test_a_closed_world_leaves_no_socket(direct):
    direct.open("cliff").close()
    before = psutil.Process().num_fds()
    with direct.open("cliff") as world:
        assert psutil.Process().num_fds() == before + 1

    assert psutil.Process().num_fds() == before
    with socket.socket(socket.AF_UNIX) as late:
        assert late.connect_ex(name_of(world.token))
