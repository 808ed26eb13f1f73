"""`check-rig` names each fault that is planted in a rig, and none in a sound one.

The rig is a cart-pole or a rotary pendulum of this file's own, behind a real socket. It keeps the
time, and the check reads its clock, so nothing here depends on how busy the computer is.
"""

import math
import random
import re
import socket
import threading
from collections import deque
from dataclasses import dataclass, field
from functools import partial

import pytest
from driving import here

import robosim
from robosim.api import rigs
from robosim.cli.app import app
from robosim.device import checkup
from robosim.device.link import Link

pytestmark = pytest.mark.slow


@dataclass
class Rig:
    lever: float = 1.0  # 1 for a cart, or the length of an arm
    length: float = 0.25  # of the simple pendulum that swings as the pole does
    thrust: float = 12.0  # the base's acceleration at full drive
    dead_zone: float = 0.12
    reverses: bool = True
    dt: float = 0.02
    delay: int = 1  # ticks
    jitter: float = 0.002
    missing: float = 0.01  # the chance that a step comes after its tick
    sway: float = 0.03  # radians, at the start
    scales: tuple[float, float] = (1.0, 1.0)
    zeros: tuple[float, float] = (0.0, math.pi)
    fails_at: float = math.inf  # seconds
    seed: int = 0
    now: float = 0.0
    drive: float = 0.0
    heard: list[str] = field(default_factory=list)
    farthest: float = 0.0

    @property
    def strongest(self):
        return max(abs(float(line[5:])) for line in self.heard if line.startswith("step"))

    def serve(self, listener):
        wire, _ = listener.accept()
        with wire, wire.makefile() as lines:
            for line in lines:
                self.heard.append(line.strip())
                wire.sendall(f"{self.answer(*line.split())}\r\n".encode())

    def answer(self, word, share=0):
        if word == "stop":
            return "ok"
        if word == "reset":
            self.chance, self.ticks = random.Random(self.seed), 400
            self.x, self.v, self.swing, self.turning = 0.0, 0.0, self.sway, 0.0
            self.queue = deque([0.0] * self.delay)
        while self.chance.random() < self.missing:
            self.tick()
        self.drive = float(share) if self.reverses else abs(float(share))
        self.tick()
        self.now = (self.ticks - 400) * self.dt + self.chance.gauss(0, self.jitter)
        if self.now > self.fails_at:
            return "fault the driver is too hot"
        count = math.tau / 2048
        travel = 2e-5 if self.lever == 1 else count
        x = travel * round(self.x / travel) * self.scales[0] + self.zeros[0]
        angle = count * round(self.swing / count) * self.scales[1] + self.zeros[1]
        return f"{self.ticks} {x:.5f} {angle:.5f}"

    def tick(self):
        self.queue.append(self.drive)
        drive, h = self.queue.popleft(), self.dt / 20
        drive = math.copysign(max(abs(drive) - self.dead_zone, 0), drive)
        for _ in range(20):
            a = self.thrust * drive - 6 * self.v - 0.02 * abs(self.thrust) * math.tanh(50 * self.v)
            pull = self.lever * a * math.cos(self.swing) - 9.81 * math.sin(self.swing)
            self.v += h * a
            self.turning += h * (pull / self.length - 0.2 * self.turning)
            self.x += h * self.v
            self.swing += h * self.turning
        self.ticks += 1
        self.farthest = max(self.farthest, abs(self.x))


@pytest.fixture
def plug_in(monkeypatch):
    """Return what serves a rig, and gives its port."""
    monkeypatch.setattr(rigs, "WARNING_TIME", 0)
    monkeypatch.setattr(rigs, "Link", partial(Link, step_time=60))

    def plug_in(rig):
        monkeypatch.setattr(checkup, "perf_counter", lambda: rig.now)
        threading.Thread(target=rig.serve, args=[listener], daemon=True).start()
        return f"socket://127.0.0.1:{listener.getsockname()[1]}"

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield plug_in


ROTARY = {"lever": 0.085, "length": 0.086, "thrust": 90.0}
SOUND = {
    "lab-swingup": Rig(),
    "lab-swingup --set dt=0.005": Rig(dt=0.005, delay=2, jitter=0.0005),
    "lab-swingup --set track_limit=1": Rig(length=1.0, thrust=5, jitter=0.005, delay=2),
    "swingup --set track_limit=0.2": Rig(length=0.1, thrust=40, delay=0, zeros=(0, -3 * math.pi)),
    "furuta": Rig(**ROTARY),
}
FAULTY = [
    (Rig(dt=0.01), ["rate"], "--set dt=0.01"),
    (Rig(jitter=0.012), ["jitter"], "unevenly"),
    (Rig(missing=0.15), ["missed"], "were missed"),
    (Rig(delay=4), ["delay"], "80 ms"),
    (Rig(delay=10), ["delay"], "200 ms"),
    (Rig(thrust=0), ["motor"], "power"),
    (Rig(reverses=False), ["direction"], "direction pin"),
    (Rig(thrust=-12), ["motor sign"], "MOTOR_SIGN"),
    (Rig(scales=(-1, 1)), ["cart sign"], "CART_COUNTS"),
    (Rig(scales=(1, -1)), ["pole sign"], "POLE_COUNTS"),
    (Rig(scales=(0, 1)), ["cart encoder"], "cart's reading did not"),
    (Rig(scales=(1, 0)), ["pole encoder"], "pole's reading did not"),
    (Rig(scales=(1, 2400 / 2048)), ["scale"], "swung 1.1"),
    (Rig(scales=(1, 0.25)), ["scale"], "swung 0.2"),
    (Rig(scales=(2, 1)), ["scale"], "swung 0.[45]"),
    (Rig(scales=(1000, 1)), ["limit"], "scale is too large"),
    (Rig(scales=(1, 57.3), zeros=(0, 180)), ["pole zero", "still"], "in radians"),
    (Rig(zeros=(0, 0)), ["pole zero"], "180°"),
    (Rig(zeros=(0, 3.23)), ["pole zero"], "5°"),
    (Rig(zeros=(0.15, math.pi)), ["cart zero"], "0.15 m"),
    (Rig(sway=0.6), ["still"], "hangs still"),
    (Rig(fails_at=3), ["fault"], "too hot"),
    (Rig(scales=(-2, 1), delay=5), ["delay", "cart sign", "scale"], "backwards"),
    (Rig(**ROTARY, scales=(-1, 1)), ["arm sign"], "arm's encoder"),
    (Rig(**ROTARY, scales=(1, -1)), ["pole sign"], "pole's encoder"),
    (Rig(**ROTARY | {"lever": 0.17}), ["scale"], "the arm is 0.1[67]"),
]


@pytest.mark.parametrize(("scene", "rig"), SOUND.items(), ids=SOUND)
def test_a_sound_rig_passes_and_is_measured(plug_in, capsys, scene, rig):
    result = here("check-rig", *scene.split(), "--device", plug_in(rig))

    assert result["passed"] and "The rig will move" in capsys.readouterr().err
    assert result["rate"] == pytest.approx(1 / rig.dt, rel=0.01)
    assert result["jitter"] == pytest.approx(rig.jitter, rel=0.25)
    assert result["delay"] == pytest.approx(rig.delay * rig.dt, abs=0.006)
    assert result["scale"] == pytest.approx(1, abs=0.05) and rig.heard[-1] == "stop"


@pytest.mark.parametrize(("rig", "names", "words"), FAULTY, ids=[row[1][0] for row in FAULTY])
def test_a_fault_is_named_and_the_rig_is_moved_only_gently(plug_in, rig, names, words):
    scene, limit = ("lab-swingup", 0.4) if rig.lever == 1 else ("furuta", 2.0)
    result = robosim.check_rig(scene, plug_in(rig))

    assert [problem["name"] for problem in result.problems] == names and not result.passed
    assert re.search(words, " ".join(result.words.split())), result
    assert (
        rig.farthest < (limit / 2 if rig.reverses else limit)
        and rig.strongest <= 0.5
        and rig.heard[-1] == "stop"
    )


def test_the_drive_keeps_to_its_cap_and_a_problem_is_a_failure(plug_in):
    rig = Rig(dead_zone=0.3)
    flags = ["--device", plug_in(rig), "--set", "max_drive=0.25"]

    assert app(["check-rig", "lab-swingup", *flags], standalone_mode=False) == 1
    assert rig.strongest == 0.25


def test_ctrl_c_cuts_the_motor(plug_in, monkeypatch):
    def interrupted_when_driving():
        if rig.drive:
            raise KeyboardInterrupt
        return rig.now

    port = plug_in(rig := Rig())
    monkeypatch.setattr(checkup, "perf_counter", interrupted_when_driving)
    with pytest.raises(KeyboardInterrupt):
        robosim.check_rig("lab-swingup", port)

    assert rig.heard[rig.heard.index("step 0.1000") + 1] == "stop"
