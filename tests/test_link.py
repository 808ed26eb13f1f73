"""The line to a device: what is ordinary on it, what is not, and that the motor ends up cut."""

import os
import socket

import pytest
from bench_rig import BenchRig
from driving import wait_for
from hypothesis import given
from hypothesis import strategies as st

from robosim.device.link import Fault, Link, parse_reading
from robosim.errors import BadInput, Failure

PATIENT = {"step_time": 60, "hold_time": 60, "boot_time": 60}
ENDS = [
    "socket",
    pytest.param("terminal", marks=pytest.mark.skipif(os.name != "posix", reason="it has no pty")),
]


@given(st.integers(0), st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_a_reading_is_read_as_it_was_printed(ticks, position, angle):
    assert parse_reading(f"{ticks}  {position!r} {angle!r}") == (ticks, (position, angle))


@given(st.text())
def test_any_other_line_is_no_reading(line):
    assert parse_reading(line) is None or len(line.split()) == 3


@pytest.mark.parametrize("through", ENDS)
def test_boot_messages_comments_and_broken_lines_are_ordinary(through):
    comments = []
    instead = {1: b"\r\n# warming up\r\nok\r418\t0.0132 3.1385 \r\n"}
    with BenchRig(
        through, boot=b"\xff\x00Pendulum 1.2\r\n17 0.1 3.0\n18 0.", instead=instead
    ) as rig:
        with Link(rig.port, on_comment=comments.append, **PATIENT) as link:
            assert link.reset().positions == pytest.approx((0, 3.14), abs=0.03)
            assert link.step(-0.25) == (418, (0.0132, 3.1385))
            assert rig.drive == -0.25

        wait_for(lambda: rig.drive == 0)
    assert comments == ["warming up"]
    assert {*rig.lines} == {"stop", "reset", "step -0.2500"} and rig.lines[0] == "stop"


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (b"fault too hot\n", Fault, "reports a fault: too hot"),
        (b"12 0.01\n", Fault, "in place of a count and two positions"),
        (b"x" * 5000, Fault, "in place of a count"),
        (b"12 0.01", Fault, "no reading within"),
        (b"12 nan 3.1\n", Failure, "not a number"),
    ],
)
def test_a_step_that_fails_cuts_the_motor(answer, error, words):
    with BenchRig("terminal" if os.name == "posix" else "socket", instead={1: answer}) as rig:
        patience = 0.3 if "within" in words else 60
        with Link(rig.port, **PATIENT | {"step_time": patience}) as link:
            link.reset()
            with pytest.raises(error, match=words):
                link.step(1)

            wait_for(lambda: rig.shares and rig.drive == 0)


@pytest.mark.parametrize("share", [1.01, float("nan")])
def test_a_share_beyond_the_full_drive_is_never_sent(share):
    with BenchRig() as rig, Link(rig.port, **PATIENT) as link, pytest.raises(BadInput):
        link.step(share)
    assert rig.shares == []


def test_the_motor_is_cut_when_steps_stop_coming():
    with BenchRig() as rig, Link(rig.port, **PATIENT | {"hold_time": 0.05}) as link:
        link.reset()
        link.step(1)

        wait_for(lambda: rig.drive == 0)


def test_a_missing_port_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"there is no port .*ttyUSB9"):
        Link(str(tmp_path / "ttyUSB9"))
    with socket.socket() as unheard, pytest.raises(Failure, match="no device is listening"):
        unheard.bind(("127.0.0.1", 0))
        Link(f"socket://127.0.0.1:{unheard.getsockname()[1]}")
    with pytest.raises(BadInput, match="such as /dev/ttyUSB0"):
        Link("pigeon://loft")


@pytest.mark.skipif(os.name != "posix", reason="it has no pty")
def test_a_busy_port_is_named_and_hears_nothing():
    with BenchRig("terminal") as rig, Link(rig.port, **PATIENT) as link:
        link.reset()
        with pytest.raises(Failure, match="is busy"):
            Link(rig.port)
        assert rig.lines[-1] == "reset"


def test_a_silent_port_is_told_from_one_that_babbles():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(Failure, match="is silent"):
        Link(f"socket://127.0.0.1:{mute.getsockname()[1]}", boot_time=0.05)
    with pytest.raises(Failure, match=r"sent 'stop'.* 9600 baud"):
        Link("loop://", 9600, boot_time=0.05)


@pytest.mark.parametrize("through", ENDS)
def test_an_unplugged_port_is_named(through):
    with BenchRig(through) as rig:
        link = Link(rig.port, **PATIENT)
    with link, pytest.raises(Failure, match="unplugged"):
        link.step(0)
