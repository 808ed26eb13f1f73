"""A cart-pole behind a pseudo-terminal or a socket, which shares no code with robosim.

It has no watchdog: its motor stays as it was last told, so any cut in its log is the host's.
"""

import math
import os
import random
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

G = 9.81


@dataclass
class BenchRig:
    """The rig. Without `real_time` it answers at once, and moves by one tick for each step."""

    through: str = "socket"  # or "terminal"
    real_time: bool = False
    seed: int = 0
    tick: float = 0.02  # s
    jitter: float = 0.0  # s, the most by which an answer is late
    clock_jitter: float = 0.0  # s, the most by which the encoders are read late
    missing: float = 0.0  # the chance that a step lasts for one tick more
    late: float = 0.0  # the chance that a command comes a tick late, so the last one stays on
    homing: float = 0.0  # s that a reset takes
    cart: float = 0.6  # kg
    pole: float = 0.15  # kg
    length: float = 0.5  # m
    force: float = 8.0  # N
    drag: float = 2.0  # N s/m on the cart
    end_stop: float = 0.55  # m
    start_angle: float = math.pi
    boot: bytes = b""  # what it prints on first hearing anything, in place of an answer
    instead: dict = field(default_factory=dict)  # by a step's number: bytes, or what makes them

    def __post_init__(self):
        self.heard = []  # each line from the host, with its time
        self.drive = self.moved = 0.0  # the motor's share, and the seconds of all episodes
        self.steps = self.resets = self.connections = 0
        self.ready = threading.Event()  # a reset waits for this, as for a person
        self.ready.set()
        self._random, self._unplugged = random.Random(self.seed), threading.Event()
        self._state, self.count, self._time = [0.0, 0.0, self.start_angle, 0.0], 0, 0.0
        self._switched_on = time.monotonic()
        if self.through == "socket":
            self._listener = socket.create_server(("127.0.0.1", 0))
            self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        else:
            self._ours, self._theirs = os.openpty()
            self.port = os.ttyname(self._theirs)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()
        self._thread.join()

    def unplug(self):
        self._unplugged.set()

    @property
    def lines(self):
        return [line for _, line in self.heard]

    @property
    def shares(self):
        return [float(line.split()[1]) for line in self.lines if line.startswith("step")]

    # The line

    def _serve(self):
        if self.through == "terminal":
            self._talk(self._ours, partial(os.read, self._ours), partial(os.write, self._ours))
            os.close(self._ours)
            os.close(self._theirs)
            return
        with self._listener:
            while self._readable(self._listener):
                with self._listener.accept()[0] as connection, suppress(OSError):
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.connections += 1
                    self._talk(connection, connection.recv, connection.sendall)

    def _readable(self, source):
        while not self._unplugged.is_set():
            if select.select([source], [], [], 0.05)[0]:
                return True
        return False

    def _talk(self, source, read, write):
        unread = b""
        while self._readable(source) and (more := read(256)):
            *lines, unread = (unread + more).split(b"\n")
            for line in lines:
                self.heard.append((time.monotonic(), line.decode()))
                answer, self.boot = self.boot or self._answer(*line.decode().split()), b""
                write(answer[:5])  # a line may arrive in pieces
                write(answer[5:])

    def _answer(self, command, share="0"):
        if self.real_time:
            self._move_until(self._now())
        elif command == "step" and self._random.random() < self.late:
            self.count += 1
            self._move_until(self.count * self.tick)
        self.drive = float(share)
        assert command in ("reset", "step", "stop") and -1 <= self.drive <= 1
        if command == "stop":
            return b"ok\r\n"
        return self._reset() if command == "reset" else self._step()

    def _reset(self):
        self.resets += 1
        time.sleep(self.homing)
        while not (self.ready.wait(0.05) or self._unplugged.is_set()):
            pass
        if self.real_time:
            self.count = math.ceil(self._now() / self.tick)
            self._sleep_until(self.count * self.tick)
        near = [self._random.uniform(-0.02, 0.02) for _ in range(2)]
        self._state = [near[0], 0.0, self.start_angle + near[1], 0.0]
        self._time = self.count * self.tick
        return self.reading()

    def _step(self):
        self.steps += 1
        before = self.count
        self.count = max(before, int(self._now() / self.tick) if self.real_time else 0) + 1
        if self._random.random() < self.missing:
            self.count += 1
        self.moved += (self.count - before) * self.tick
        self._move_until(self.count * self.tick + self._random.uniform(0, self.clock_jitter))
        if self.real_time:
            self._sleep_until(self._time + self._random.uniform(0, self.jitter))
        if self.steps in self.instead:
            answer = self.instead[self.steps]
            return answer(self) if callable(answer) else answer
        if abs(self._state[0]) > self.end_stop:
            return b"fault the cart is at an end stop\r\n"
        return self.reading()

    def reading(self):
        """The encoders have 10,000 counts to a metre and 2,400 to a turn, and count whole turns."""
        x, _, angle, _ = self._state
        count = 2 * math.pi / 2400
        return b"%d %.5f %.5f\r\n" % (self.count, round(x, 4), round(angle / count) * count)

    def _now(self):
        return time.monotonic() - self._switched_on

    def _sleep_until(self, moment):
        time.sleep(max(0.0, moment - self._now()))

    # The physics: Lagrange's equations for a uniform rod on a cart, by Runge and Kutta's rule.

    def _move_until(self, moment):
        span = min(moment - self._time, 2.0)  # nobody reads what it does when left for longer
        if span > 0:
            pieces = math.ceil(span / 0.01)
            for _ in range(pieces):
                self._state = self._integrated(self._state, span / pieces)
            self._time = moment

    def _integrated(self, state, h):
        def moved(rates, by):
            return [value + by * rate for value, rate in zip(state, rates, strict=True)]

        k1 = self._rates(state)
        k2 = self._rates(moved(k1, h / 2))
        k3 = self._rates(moved(k2, h / 2))
        k4 = self._rates(moved(k3, h))
        return moved(
            [a + 2 * b + 2 * c + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True)], h / 6
        )

    def _rates(self, state):
        _, speed, angle, turning = state
        moment, inertia = self.pole * self.length / 2, self.pole * self.length**2 / 3
        mass, coupling = self.cart + self.pole, moment * math.cos(angle)
        push = self.force * self.drive - self.drag * speed + moment * turning**2 * math.sin(angle)
        torque = moment * G * math.sin(angle) - 2e-4 * turning
        determinant = mass * inertia - coupling**2
        return [
            speed,
            (inertia * push - coupling * torque) / determinant,
            turning,
            (mass * torque - coupling * push) / determinant,
        ]
