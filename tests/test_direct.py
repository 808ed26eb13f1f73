"""Steps that go straight to a world's worker, and all that must still hold for them."""

import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest
from driving import wait_for
from links import flaky_link
from serving import ask, plain, serving, workers_of

import robosim
from robosim.client.connection import Client, DirectLine, Unreachable
from robosim.client.keys import make_keys
from robosim.client.protocol import DIRECT_SECONDS, Refusal
from robosim.errors import BadInput
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.training.training import Training


@pytest.fixture(scope="module")
def service():
    with serving("--workers", 1) as service:
        yield service


@pytest.fixture
def direct(service):
    with Client(service.address, 120) as client:
        yield client


@pytest.fixture
def relayed(address):
    with Client(address, 120, direct=False) as client:
        yield client


def goes_directly(world):
    """Take a step, and say whether it passed the service's port by."""
    pending = world.start_step([0] * world.spec.copies)
    world.client.receive(pending)
    return pending.socket is not world.client._port


def connected(client, scene="cliff", copies=1, seed=0, **more):
    (world := client.open(scene, copies, **more)).reset()
    wait_for(lambda: goes_directly(world))
    world.reset(seed)
    return world


def worker_address(world):
    return f"tcp://127.0.0.1:{world.ask('locate')['port']}"


@contextmanager
def detour(monkeypatch, link):
    """Have clients reach workers by the address that `link` makes of the true one."""
    connect = DirectLine._connect

    def by_the_link(line, found):
        address = links.enter_context(link(f"tcp://127.0.0.1:{found['port']}"))
        connect(line, found | {"port": address.rpartition(":")[2]})

    with ExitStack() as links:
        monkeypatch.setattr(DirectLine, "_connect", by_the_link)
        yield


def assert_same_steps(ours, theirs, steps):
    """Return how many of our steps went directly."""
    count = 0
    for action in np.random.default_rng(0).integers(2, size=(steps, ours.spec.copies)):
        pending = ours.start_step(action)
        reply = ours.client.receive(pending)
        np.testing.assert_equal(reply | {"id": 0}, theirs.step(action) | {"id": 0})
        count += pending.socket is not ours.client._port
    return count


def test_either_way_gives_the_same_replies_and_errors(direct, relayed):
    ours = connected(direct, "grid", 8, seed=1, settings={"slip": 0.3})
    (theirs := relayed.open("grid", 8, settings={"slip": 0.3})).reset(1)

    assert assert_same_steps(ours, theirs, 50) > 25
    with pytest.raises(BadInput, match="between 0 and 3"):
        ours.step([9] * 8)


@pytest.mark.slow
def test_a_run_is_the_same_by_either_way_and_on_any_number_of_workers(
    service, address, tmp_path, monkeypatch
):
    def table(name, address):
        return robosim.train("cartpole", steps=20_000, out=tmp_path / name, connect=address).q

    tables = [table("one worker", service.address), table("many", address)]
    monkeypatch.setattr(DirectLine, "socket_for_step", lambda _: None)

    for other in tables:
        np.testing.assert_array_equal(other, table(f"relayed {id(other)}", address))


def test_a_reply_has_only_the_parts_that_were_asked_for(direct, relayed):
    for client in (direct, relayed):
        world = connected(client) if client.direct else client.open("cliff")
        world.reset()

        assert set(world.step([0], parts=["state"], look=True)) == {"ok", "id", "state", "look"}
        with pytest.raises(BadInput, match="parts"):
            world.step([0], parts=["sate"])


def test_ended_lists_what_a_whole_reply_says_of_the_episodes_that_end(direct):
    brief, whole = (direct.open("cartpole", 8, settings={"engine": "equations"}) for _ in range(2))
    brief.reset(), whole.reset()
    rows = 0
    for _ in range(12):
        short, long = brief.step([0] * 8, parts=["state", "ended"]), whole.step([0] * 8)
        copies = long["outcome"].nonzero()[0]
        columns = ("outcome", "terminated", "final_state", "score", "length")
        expected = np.column_stack([copies, *(long[column][copies] for column in columns)])

        assert short["state"].tolist() == long["state"].tolist()
        assert np.asarray(short.get("ended", [])).tolist() == expected.tolist()
        rows += len(copies)
    assert rows == 8


@pytest.mark.parametrize("scene", ["grid", "tic-tac-toe"])
def test_brief_replies_teach_what_whole_ones_do(direct, scene):
    def trained(brief):
        plan = make_plan(scene, keys={"steps": 6000, "copies": 40})
        training = Training(direct, plan, Progress(plan.new_agent()))
        training.brief = brief
        training.run()
        episodes = training.progress.history.episodes[["step", "length", "return", "outcome"]]
        return training.progress.agent.tables["q"].tolist(), episodes.tolist()

    table, episodes = trained(True)

    assert episodes
    assert (table, episodes) == trained(False)


def test_a_step_is_taken_once_whichever_ports_its_copies_reach(direct, service):
    world = connected(direct)
    step = {"op": "step", "world": world.token, "action": [0], "id": 1000}
    with plain(worker_address(world)) as worker, plain(service.address) as port:
        first = wait_for(lambda: world.ask("locate") and (it := ask(worker, step))["ok"] and it)
        assert ask(port, step) == first
        assert ask(port, step | {"id": 1001})["length"] == [2]
        assert ask(worker, step)["error"]["code"] == "relay"  # held up, and overtaken
        assert ask(port, step | {"id": 1002})["length"] == [3]


def test_a_workers_port_takes_nothing_but_steps_of_worlds_that_it_was_asked_about(direct):
    known, direct.direct = connected(direct), False
    (other := direct.open("cliff")).reset()
    with plain(worker_address(known)) as worker:
        assert not ask(worker, {"op": "close", "world": known.token})["ok"]
        assert not ask(worker, {"op": "open", "scene": "cliff"})["ok"]
        assert ask(worker, b"{")["error"]["code"] == "bad_request"
        for token in (other.token, "0" * 32):
            reply = ask(worker, {"op": "step", "world": token, "action": [0]})
            assert reply["error"]["code"] == "relay"


@pytest.mark.slow
def test_a_link_to_the_worker_that_is_cut_changes_nothing(direct, relayed, monkeypatch):
    @contextmanager
    def link(address):
        with flaky_link(address, 12) as (way, cuts):
            yield way
            assert len(cuts) >= 2

    with detour(monkeypatch, link):
        ours = connected(direct, "cartpole", 2, seed=4)
        (theirs := relayed.open("cartpole", 2)).reset(4)
        assert_same_steps(ours, theirs, 60)


def test_a_worker_that_is_out_of_reach_or_another_is_done_without(direct, address, monkeypatch):
    for wrong in ("tcp://127.0.0.1:1", address):  # nothing, and a stranger that answers pings
        with detour(monkeypatch, contextmanager(lambda _, wrong=wrong: iter([wrong]))):
            (world := direct.open("cliff")).reset()
            assert not any(goes_directly(world) for _ in range(50))
        monkeypatch.undo()


def test_a_large_reply_that_is_not_yet_read_holds_up_no_other_world(direct):
    large, small = connected(direct, copies=4096), connected(direct)
    waiting = large.start_step([0] * 4096)

    assert [small.step([0])["length"][0] for _ in range(3)] == [1, 2, 3]
    assert direct.receive(waiting)["length"].tolist() == [1] * 4096


def test_a_viewer_can_still_hold_a_world(direct):
    world = connected(direct)
    world.ask("direct", until=1)
    world.ask("follow")
    world.step([0])
    held = world.start_step([0])
    direct.while_waiting.append(lambda: asked.append(world.ask("direct")["released"]))
    asked = []

    assert direct.receive(held)["length"][0] == 2
    assert asked[0] == 1
    assert world.step([0])["length"][0] == 3
    wait_for(lambda: goes_directly(world))


@pytest.mark.slow
def test_direct_steps_keep_a_lease_and_it_runs_out_without_them(direct):
    world = connected(direct, lease=1.0)
    end = time.monotonic() + 3 * DIRECT_SECONDS
    while time.monotonic() < end:
        world.step([0])
    time.sleep(2 + DIRECT_SECONDS)

    with pytest.raises(Refusal, match="lease ran out"):
        world.step([0])


@pytest.mark.slow
def test_a_workers_port_lets_in_the_same_keys_as_the_service(tmp_path):
    (ana,), (stranger,) = make_keys(tmp_path / "a", ["ana"]), make_keys(tmp_path / "b", ["eve"])
    (stranger / "service.key").write_bytes((ana / "service.key").read_bytes())
    with serving("--keys", tmp_path / "a") as service, Client(service.address, 60, ana) as client:
        worker = worker_address(connected(client))
        for keys in (None, stranger):
            with Client(worker, 1, keys) as other, pytest.raises(Unreachable):
                other.request({"op": "ping"})


@pytest.mark.slow
def test_waiting_burns_no_core(direct, service):
    world = connected(direct)
    for _ in range(200):
        world.step([0])
    time.sleep(0.2)
    before = [sum(process.cpu_times()[:2]) for process in service.family()]
    time.sleep(2)

    after = [sum(process.cpu_times()[:2]) for process in service.family()]
    assert sum(after) - sum(before) < 0.2


def test_a_closed_world_leaves_no_socket(direct):
    def links():
        ends = psutil.Process().net_connections()
        return [end for end in ends if end.raddr and end.raddr.port == port]

    with connected(direct) as world:
        port = world.ask("locate")["port"]
        assert len(links()) == 1

    wait_for(lambda: not links())


@pytest.mark.slow
def test_a_stuck_worker_is_given_up_on_and_a_dead_one_is_named(service, direct):
    stuck, dead = (connected(direct) for _ in range(2))
    worker = workers_of(service.process)[-1]
    worker.suspend()
    direct.timeout = 1.5
    with pytest.raises(Unreachable):
        stuck.step([0])
    direct.timeout, waiting = 120, dead.start_step([0])
    worker.kill()
    for pending in (waiting, dead.start_step([0])):
        with pytest.raises(Refusal, match="died"):
            direct.receive(pending)
