"""Processes die, freeze and lose their links, and nothing hangs or is lost."""

import subprocess
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
import zmq
from driving import ROBOSIM, ROOT, wait_for
from links import flaky_link, slow_link
from serving import alive, ask, plain, serving, workers_of

from robosim.client.connection import Client, Unreachable
from robosim.client.protocol import Refusal
from robosim.errors import Failure
from robosim.runs.folder import StoredRun
from robosim.world.stored import is_run


@pytest.mark.slow
def test_a_client_gives_up_on_a_frozen_killed_or_absent_service():
    with serving() as service, Client(service.address, 60) as client:
        world = client.open("cliff")
        world.reset()
        family, client.timeout = service.family(), 0.3
        service.process.suspend()
        try:
            with pytest.raises(Unreachable, match=service.address):
                while True:  # its worker goes on alone for a second
                    world.step([0])
            pending = world.start_step([0])
        finally:
            service.process.kill()
        with pytest.raises(Unreachable, match=service.address):
            client.receive(pending)
        with Client(service.address, 0.3) as late, pytest.raises(Unreachable, match="serve"):
            late.open("cliff")
    wait_for(lambda: not any(map(alive, family)))


@pytest.mark.slow
def test_only_a_clients_own_pair_of_brisk_worlds_shares_a_worker():
    with serving() as service, Client(service.address) as one, Client(service.address) as other:
        worlds = [client.open("cartpole", 16) for client in (one, other, one)]
        for world in worlds:
            world.reset()
        _, shared, _ = workers_of(service.process)
        shared.kill()
        assert worlds[1].step([0] * 16)["ok"]
        for world in worlds[::2]:
            with pytest.raises(Refusal, match="died"):
                world.step([0] * 16)


@pytest.mark.slow
def test_a_dead_or_stuck_worker_takes_only_its_own_world():
    with serving("--patience", 3) as service, Client(service.address, 60) as client:
        dead, stuck, bystander = worlds = [client.open("cliff") for _ in range(3)]
        for world in worlds:
            world.reset()
        checker, first, second, _ = workers_of(service.process)
        checker.suspend()  # as if it had a scene that takes long to check
        second.suspend()
        opening, waiting = client.send({"op": "open", "scene": "cliff"}), stuck.start_step([0])
        first.kill()
        assert bystander.step([0])["length"][0] == 1
        assert alive(second)
        for pending in (dead.start_step([0]), waiting, opening, dead.start_step([0])):
            with pytest.raises(Refusal) as refusal:
                client.receive(pending)
            assert refusal.value.code == "worker_lost"
        assert bystander.step([0])["length"][0] == 2
        assert client.open("cliff").reset()["ok"]


def test_lost_replies_and_broken_connections_change_nothing(client, address):
    with flaky_link(address, 30) as (detour, cuts), Client(detour, 60) as unlucky:
        worlds = [it.open("cartpole", 2) for it in (client, unlucky)]
        for world in worlds:
            world.reset(4)
        for action in np.random.default_rng(0).integers(2, size=(90, 2)):
            np.testing.assert_array_equal(*(it.step(action)["observation"] for it in worlds))
    assert len(cuts) >= 2


@pytest.mark.slow
def test_on_a_slow_link_a_large_request_and_a_large_reply_each_cross_once(address):
    table = np.zeros((20_000, 4))
    with slow_link(address, 500_000) as (detour, carried), Client(detour, 60) as client:
        world = client.open("cliff")
        world.reset()
        world.ask("publish", insight={"q": table})
        image = world.render(width=480, height=480)
        world.step([0])

    assert table.nbytes < carried["requests"] < 1.1 * table.nbytes
    assert image.nbytes < carried["replies"] < 1.1 * image.nbytes


def test_a_large_reply_goes_once_to_a_client_that_repeats_without_waiting(client, address):
    request = {"op": "reset", "world": client.open("cliff", 4096).token, "id": 1}
    with plain(address, zmq.DEALER) as dealer, plain(address, zmq.DEALER) as other:
        first = ask(dealer, request)
        assert ask(dealer, request)["error"]["code"] == "busy"
        assert ask(other, request) == first  # as after a broken connection
    with plain(address) as strict:  # a REQ socket asks again only once it has had the reply
        assert ask(strict, request) == ask(strict, request) == first


@contextmanager
def training(folder, controller):
    """Yield a long run on a private service, and see that it leaves no process behind."""
    command = [*ROBOSIM, "train", "cliff", "--steps", str(10**9), "--out", folder, "-c", controller]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
        try:
            wait_for(lambda: is_run(folder))
            family = trainer.children(recursive=True)
            yield trainer
        finally:
            with suppress(psutil.NoSuchProcess):
                trainer.kill()
    wait_for(lambda: not any(map(alive, family)))


@pytest.mark.slow
def test_when_the_service_dies_the_run_is_saved(tmp_path):
    with training(tmp_path / "run", "random") as trainer:
        (service,) = trainer.children()
        _, worker, *_ = workers_of(service)
        idle = worker.cpu_times().user
        wait_for(lambda: worker.cpu_times().user > idle + 0.2)
        service.kill()
        said = trainer.communicate(timeout=60)[1]
        assert trainer.returncode == 1
        assert "has died" in said and "--resume" in said
    assert StoredRun.open(tmp_path / "run").progress.steps > 0


@pytest.mark.slow
def test_a_killed_controller_leaves_its_checkpoint_and_a_full_disk_keeps_it(tmp_path):
    resource = pytest.importorskip("resource", reason="Windows cannot limit a file's size")
    folder = tmp_path / "run"
    with training(folder, ROOT / "examples" / "my_learner.py"):
        wait_for(lambda: '"steps": 0' not in (folder / "run.json").read_text())
    run = StoredRun.open(folder)
    steps, table = run.progress.steps, run.progress.policy["q"].copy()
    assert steps > 0 and table.any()

    run.save()
    run.progress.steps += 1
    run.progress.policy["q"] += 1
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, before[1]))  # writes now fail part-way
    try:
        with pytest.raises(Failure, match="cannot write"):
            run.save()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    kept = StoredRun.open(folder).progress
    assert kept.steps == steps
    np.testing.assert_array_equal(kept.policy["q"], table)
