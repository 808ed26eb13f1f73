"""Ports, limits, leases and neighbours."""

import sys
import time
from contextlib import ExitStack

import psutil
import pytest
import zmq
from driving import robosim
from serving import ask, plain, serving

from robosim.client.connection import Client
from robosim.client.private import PrivateService
from robosim.client.protocol import Refusal
from robosim.errors import BadInput


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    scenes = tmp_path_factory.mktemp("scenes")
    (scenes / "lab.toml").write_text('extends = "cliff"\nstep_limit = 7')
    flags = ["--max-worlds", 3, "--max-memory", 150, "--grace", 1, "--gym", "FrozenLake-v1"]
    with serving(*flags, "--scenes", scenes) as service:
        yield service.address


@pytest.mark.slow
def test_eight_services_started_together_each_get_a_port():
    with ExitStack() as stack:
        services = [stack.enter_context(PrivateService()) for _ in range(8)]
        assert len({service.address for service in services}) == 8
        for service in services:
            with plain(service.address) as wire:
                assert "arena" in ask(wire, {"op": "list"})["scenes"]


def test_a_busy_port_says_what_to_do(address):
    assert "port 0" in robosim("serve", "--bind", address, status=1).stderr


def test_the_operator_adds_scenes_and_environments(strict):
    with Client(strict, 60) as client:
        assert {"lab", "gym:FrozenLake-v1"} <= set(client.request({"op": "list"})["scenes"])
        assert client.open("lab").spec.step_limit == 7
        assert client.open("gym:FrozenLake-v1").spec.states == 16
        for other in ("gym:Taxi-v4", {"kind": "gymnasium", "environment": "Taxi-v4"}):
            with pytest.raises(BadInput, match=r"serve\(gym="):
                client.open(other)


def test_worlds_and_memory_are_limited_and_closing_makes_room(strict):
    with Client(strict, 60) as client:
        with pytest.raises(Refusal, match="limit of 150 MB"):
            client.open("arena", 128)
        worlds = [client.open("cliff") for _ in range(3)]
        with pytest.raises(Refusal, match="limit of 3 worlds"):
            client.open("cliff")
        worlds[0].close()
        assert client.open("cliff").reset()["ok"]


@pytest.mark.slow
def test_abandoned_worlds_expire_while_a_paused_client_keeps_its_own(strict):
    with plain(strict) as leaver:
        abandoned = ask(leaver, {"op": "open", "scene": "cliff"})["world"]
    with Client(strict, 60) as client:  # it may well get the descriptor that the other had
        paused, leased = client.open("cliff"), client.open("cliff", lease=0.5)
        time.sleep(2.5)
        assert paused.reset()["ok"]
        for token in (abandoned, leased.token):
            with pytest.raises(Refusal, match="lease ran out"):
                client.request({"op": "reset", "world": token})


@pytest.mark.slow
def test_a_lease_outlasts_the_connection(strict):
    with plain(strict) as leaver:
        world = ask(leaver, {"op": "open", "scene": "cliff", "lease": 600})["world"]
    time.sleep(2)
    with plain(strict) as wire:
        assert ask(wire, {"op": "close", "world": world})["ok"]


def test_nothing_tells_one_client_of_anothers_world(client, address):
    token = client.open("cliff").token
    with plain(address) as other:
        own = ask(other, {"op": "open", "scene": "cliff"})["world"]
        for request in ({"op": "list"}, {"op": "worlds", "key": own}, {"op": "close", "world": ""}):
            assert token not in str(ask(other, request))
        assert not ask(other, {"op": "close", "world": token[:-1]})["ok"]
    assert len(bytes.fromhex(token)) == 16


def test_a_client_that_reads_nothing_holds_nobody_up(client, address):
    world = client.open("cliff")
    world.reset()
    with plain(address, zmq.DEALER) as deaf:
        deaf.rcvhwm = 1
        big = ask(deaf, {"op": "open", "scene": "cliff", "copies": 500})["world"]
        ask(deaf, {"op": "reset", "world": big, "id": 1})
        for _ in range(4000):
            deaf.send_json({"op": "reset", "world": big, "id": 1})
        assert [world.step([0])["length"][0] for _ in range(50)] == list(range(1, 51))


def test_a_message_past_the_limit_is_refused_before_it_is_sent(client):
    with pytest.raises(BadInput, match="16,000,000"):
        client.open({"kind": "grid", "layout": "." * 16_000_000})


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads a process's memory maps")
def test_the_routing_process_loads_neither_numba_nor_scipy():
    with PrivateService() as service, Client(service.address) as client:
        client.open("arena", settings={"engine": "equations"}).reset()
        mapped = " ".join(part.path for part in psutil.Process(service.process.pid).memory_maps())

    assert "zmq" in mapped and "llvmlite" not in mapped and "/scipy/" not in mapped
