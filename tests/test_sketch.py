"""The sketch, built with Arduino's core, on an emulated Uno that is wired to a cart-pole.

`pytest -m slow -s tests/test_sketch.py` prints the figures that docs/results.md gives.
"""

import itertools
import math
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from driving import ROBOSIM, robosim_json
from uno import rig

import robosim

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not rig.INSTALLED, reason="it needs avr-gcc, Arduino's core and simavr"),
]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uno")
    return rig.Bench(folder, Path(robosim.sketch(folder / "pendulum").sketch).read_text("utf-8"))


class Host:
    """A host with no guards of its own."""

    def __init__(self, wire):
        self._wire, self.comments = wire, []

    def send(self, line):
        self._wire.write(f"{line}\r\n")
        self._wire.flush()

    def hear(self):
        return self._wire.readline().strip()

    def ask(self, line):
        """Return a reading as numbers, and any other answer as it is."""
        self.send(line)
        while (answer := self.hear()).startswith("#"):
            self.comments.append(answer)
        return [*map(float, answer.split())] if answer[0].isdigit() else answer

    def drive_until_refused(self, share):
        answers = (self.ask(f"step {share}") for _ in range(200))
        return next(answer for answer in answers if isinstance(answer, str))


@contextmanager
def host_of(board):
    with socket.create_connection(board.address, 120) as wire, wire.makefile("rw") as file:
        yield Host(file)


@pytest.mark.parametrize("sign", [1, -1])
def test_readings_follow_the_rig_tick_by_tick(bench, sign):
    board = bench.board(CART_COUNTS=sign * 20000, POLE_COUNTS=sign * 2400, MOTOR_SIGN=sign)
    with host_of(board) as host:
        assert host.ask("step 1") == "fault send reset first"
        first, *start = host.ask("reset")
        ticks, positions, angles = zip(*(host.ask("step 0.5") for _ in range(10)), strict=True)
        assert host.ask("stop") == "ok"
    on, off = board.changes()

    assert start == pytest.approx([0, math.pi], abs=1e-4)
    assert list(ticks) == [first + count for count in range(1, 11)]
    assert off.seconds - on.seconds == pytest.approx(10 * 0.02, abs=0.003)
    assert (on.drive, off.drive) == pytest.approx((sign * 0.5, 0), abs=0.003)
    assert positions[-1] == pytest.approx(sign * off.position, abs=0.005) and positions[-1] > 0.05
    assert angles[-1] > math.pi + 0.1  # its foot trails behind, so its line leans forward


def test_a_line_that_makes_no_sense_cuts_the_motor(bench):
    lines = ["step nan", "step 1.5", "step ", "step 0.step 0.3", "go", "step 0." + "1" * 40]
    with host_of(board := bench.board()) as host:
        for line in lines:
            host.ask("reset"), host.ask("step 0.3")
            assert host.ask(line).startswith("fault a ")
            assert host.ask("step 0.3").startswith("fault a ")
    changes = board.changes()

    assert [round(change.drive, 1) for change in changes] == [0.3, 0] * len(lines)
    assert max(change.silence for change in changes) < 0.01


@pytest.mark.parametrize(
    ("option", "words", "place"),
    [
        ("end_stops=0.2", "an end stop", 0.2),
        ("end_stops=0.6", "LIMIT", None),
        ("stride=2", "skips counts", 0),
    ],
)
def test_a_guard_cuts_the_motor_until_the_next_reset(bench, option, words, place):
    with host_of(board := bench.board(option, LIMIT=0.3)) as host:
        host.ask("reset")
        assert words in host.drive_until_refused(0.6) and words in host.ask("step 0.6")
        assert host.ask("reset")[1] == pytest.approx(0, abs=0.03)
    _, off = board.changes()

    assert off.drive == 0 and off.position == pytest.approx(
        0.3 if place is None else place, abs=0.003
    )


def test_a_reset_waits_for_the_cart_to_be_centred_and_a_stop_ends_the_wait(bench):
    with host_of(board := bench.board("hand=0")) as host:
        host.ask("reset"), host.drive_until_refused(0.4)
        host.send("reset")
        assert "Put the cart in the middle" in host.hear() and "not in the middle" in host.hear()
        assert host.ask("stop") == "ok" and host.ask("step 1") == "fault send reset first"

    assert len(board.changes()) == 2


def test_a_reset_can_drive_gently_back_to_the_middle(bench):
    with host_of(board := bench.board("hand=0", HOMING_DRIVE=0.2, LIMIT=0.3)) as host:
        host.ask("reset"), host.drive_until_refused(0.4)
        _, position, angle = host.ask("reset")
    _, _, *homing = board.changes()

    assert abs(position) < 0.03 and abs(angle - math.pi) < 0.06
    assert {abs(change.drive) for change in homing} == {0.2, 0} and homing[-1].drive == 0


def test_the_drive_to_the_middle_gives_up_if_it_goes_the_wrong_way(bench):
    with host_of(board := bench.board("hand=0", HOMING_DRIVE=0.2, MOTOR_SIGN=-1)) as host:
        for line in ["reset", *["step 0.4"] * 10]:
            host.ask(line)
        host.send("reset")
        assert "Steady the pole" in host.hear()
    *_, on, off = board.changes()

    assert off.drive == 0 and 0 < abs(off.position) - abs(on.position) < 0.06


def test_a_chip_that_hangs_restarts_with_the_motor_off(bench, monkeypatch):
    driving = "if (inEpisode) drive(share);"
    hanging = bench.sketch.replace(driving, driving + "\n  while (true) noInterrupts();")
    monkeypatch.setattr(bench, "sketch", hanging)
    with host_of(board := bench.board()) as host:
        host.ask("reset"), host.send("step 1")
    on, off = board.changes()

    assert (on.drive, off.drive) == (1, 0) and off.silence < 0.05


def test_the_watchdog_cuts_the_motor_when_the_host_is_killed(bench, tmp_path):
    """The test passes the lines to and fro, so as to kill the host while the motor is on."""
    board = bench.board()
    with socket.create_server(("127.0.0.1", 0)) as listener, host_of(board) as relay:
        listener.settimeout(120)
        device = f"socket://127.0.0.1:{listener.getsockname()[1]}"
        command = [*ROBOSIM, "train", "lab-swingup", "-c", "random", "--device", device]
        with subprocess.Popen(command, cwd=tmp_path) as host, listener.accept()[0] as wire:
            for line in map(str.strip, wire.makefile()):
                relay.send(line)
                if line.startswith("step") and abs(float(line[5:])) > 0.1:
                    break
                while (answer := relay.hear()).startswith("#"):
                    pass
                wire.sendall(f"{answer}\n".encode())
            for process in [*psutil.Process(host.pid).children(True), host]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    *_, on, off = board.changes()
    print(f"The motor was cut {off.silence:.3f} s after the last line.")

    assert abs(on.drive) > 0.1 and off.drive == 0 and 0.08 < off.silence < 0.1


def test_model_based_learns_to_swing_up_through_the_chip(bench, tmp_path):
    board = bench.board()
    command = ["train", "lab-swingup", "-c", "model-based", "--device", board.port]
    result = robosim_json(*command, "--no-report", cwd=tmp_path, timeout=900)
    print(f"After {result['experience']:.1f} s of experience: {result['test']['endings']}")
    # By the emulator's own record of the pole, and by the chip's clock.
    spells = itertools.groupby(board.changes(), lambda change: math.cos(change.angle) > 0.98)
    upright = [[change.seconds for change in changes] for up, changes in spells if up]

    assert max(seconds[-1] - seconds[0] for seconds in upright) > 3
