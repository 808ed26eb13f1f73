"""A simulated rig keeps a device's promises, tick by tick and over its two ports."""

import socket
import string
import subprocess
from contextlib import closing

import numpy as np
import pytest
from driving import APART, ROBOSIM, WINDOWS, press_ctrl_c
from hypothesis import given
from hypothesis import strategies as st

import robosim
from robosim.device.link import Link, parse_reading
from robosim.device.rehearsal import SimulatedRig
from robosim.errors import BadInput, Failure
from robosim.world.loader import load_scene
from robosim.world.world import build_world


def rig_of(name, seed=0, **keys):
    return SimulatedRig(load_scene(name, {"engine": "equations"} | keys), seed)


def ask(rig, line):
    answer = rig.hear(line)
    while not answer:
        answer = rig.tick()
    return parse_reading(answer) or answer


@pytest.mark.parametrize(
    ("name", "engine", "columns"),
    [
        ("swingup", "equations", [0, 2]),
        ("furuta", "equations", [0, 1]),
        ("cartpole", "bullet", [0, 2]),
    ],
)
def test_its_readings_are_those_of_the_scene(name, engine, columns):
    scene = load_scene(name, {"engine": engine})
    with closing(build_world(scene)) as world, closing(SimulatedRig(scene, 3)) as rig:
        expected, readings = [world.reset(3)["observation"][0, columns]], [ask(rig, "reset")]
        for share in (0.5, -1, 0.25, 0.5):
            command = np.array([[share * world.spec.command[0].high]])
            expected.append(world.step(command)["observation"][0, columns])
            readings.append(ask(rig, f"step {share}"))

    assert np.allclose([reading.positions for reading in readings], expected, atol=1e-6)
    assert np.diff([reading.ticks for reading in readings]).tolist() == [1] * 4


def test_only_an_end_stop_ends_an_episode():
    rig = rig_of("cartpole", time_limit=0.1, track_limit=0.4)
    ask(rig, "reset")
    fallen = [ask(rig, "step 0") for _ in range(100)]
    *moving, last = iter(lambda: ask(rig, "step 0.2"), "fault the cart has hit its end stop")

    assert max(abs(reading.positions[1]) for reading in fallen) > 2 and moving
    assert 0.45 < last.positions[0] <= 0.5 and rig.drive == 0
    assert "end stop" in ask(rig, "step 0") and abs(ask(rig, "reset").positions[0]) <= 0.05


def test_a_late_step_misses_ticks_and_silence_cuts_the_motor():
    rig = rig_of("lab-swingup")
    ask(rig, "reset")
    before, drives = ask(rig, "step 0.5"), []
    for _ in range(7):
        assert rig.tick() is None
        drives.append(rig.drive)

    assert drives == [0.5] * 5 + [0] * 2 and ask(rig, "step 0").ticks == before.ticks + 8


@pytest.fixture(scope="module")
def shared_rig():
    return rig_of("swingup")


@given(
    st.text(string.printable, max_size=12)
    | st.floats().filter(lambda share: not abs(share) <= 1).map("step {}".format)
)
def test_any_other_line_cuts_the_motor(shared_rig, line):
    ask(shared_rig, "reset"), ask(shared_rig, "step 1")

    assert ask(shared_rig, line).startswith(("fault ", "ok")) and shared_rig.drive == 0


@pytest.mark.slow
def test_the_command_serves_host_after_host_on_both_ports_until_ctrl_c():
    flags = ["--port", "0", "--seed", "4", "--set", "engine=equations"]
    twin = rig_of("furuta", 4)
    command = [*ROBOSIM, "rehearse", "furuta", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **APART) as process:
        try:
            ports = [word.strip(",") for word in process.stdout.readline().split() if "/" in word]
            for port in ports * 2:
                with Link(port, step_time=60) as link:
                    start = link.reset()
                    assert start.positions == ask(twin, "reset").positions
                    assert link.step(0.1).ticks > start.ticks
        finally:
            press_ctrl_c(process)

    assert len(ports) == (1 if WINDOWS else 2) and process.returncode == 0


@pytest.mark.slow
def test_a_second_host_is_turned_away_and_a_stopped_rig_is_gone():
    with robosim.rehearse("swingup", port=0, settings={"engine": "equations"}) as rehearsal:
        first = Link(rehearsal.device)
        with pytest.raises(Failure, match="closed the connection"):
            Link(rehearsal.device)
        assert first.reset().positions[0] == pytest.approx(0, abs=0.05)
    with first, pytest.raises(Failure, match="closed the connection"):
        first.reset()


@pytest.mark.slow
def test_a_port_that_is_taken_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BadInput, match="port=0"):
        robosim.rehearse("furuta", port=taken.getsockname()[1])
