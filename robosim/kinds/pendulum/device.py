"""The third engine: a real rig, which gives its positions over a serial line once in each tick."""

import math
import time
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from robosim.abstraction.lidar import wrapped
from robosim.arrays import Array, Data, Floats, Ints
from robosim.device.link import STEP_TIME, Fault, Link, Reading
from robosim.errors import BadInput, Failure
from robosim.kinds.pendulum.scene import ARM, RigScene
from robosim.kinds.pendulum.world import PendulumWorld, Weights, judge
from robosim.world.body import Body
from robosim.world.streams import ALL, Copies
from robosim.world.world import FALL, Advance

HOLD_TIME = 0.08  # seconds, or two ticks if that is more, for which a reading is fresh
PROMPT_TIME = 1.5  # seconds of a silent reset, after which a person is asked to help
MOST_FAULTS = 3  # in a row, with no sound step between them
MOST_FAULTY_EPISODES = 6  # in a row
# No rig speeds up faster than this, in m/s² of a cart and rad/s² of an arm or a pole. A reading may
# also be off by so many metres or radians.
CART_ACCELERATION, CART_SLACK = 300.0, 0.01
TURNING_ACCELERATION, TURNING_SLACK = 2000.0, 0.1


class Rig:
    """A device's readings, as states: checked for sense, and with speeds from their differences."""

    def __init__(self, scene: RigScene, body: Body) -> None:
        self._scene, self._body = scene, body
        self.link: Link | None = None  # until the first reset
        self.state = np.array(scene.start)
        self.ticks = 0  # between the last two readings of an episode
        self._count, self._read_at = 0, 0.0
        self._hold_time = max(HOLD_TIME, 2 * scene.dt)
        turning = TURNING_ACCELERATION, TURNING_SLACK
        base = turning if scene.base is ARM else (CART_ACCELERATION, CART_SLACK)
        self._accelerations, self._slacks = np.array([base, turning]).T

    @property
    def stale(self) -> bool:
        """Whether the latest reading is too old to act on. The link has then cut the motor."""
        cut = self.ticks > 0 and not (self.link and self.link.driving)
        return cut or time.monotonic() - self._read_at > self._hold_time

    def reset(self) -> None:
        body, scene = self._body, self._scene
        if not (port := body.port):
            raise BadInput("only the person who starts robosim can name a device, with --device")
        link = self.link = body.opened(
            port, lambda: Link(port, scene.baud, on_comment=body.notices.append)
        )
        link.hold_time, link.step_time = self._hold_time, max(STEP_TIME, 5 * scene.dt)
        comments, prompted = link.comments, False

        def on_wait(seconds: float) -> None:
            nonlocal prompted
            if body.abandoned.is_set():
                raise Failure("the reset was given up")
            if seconds > PROMPT_TIME and link.comments == comments and not prompted:
                prompted = True
                body.notices.append(_prompt(scene))

        self._count, (position, angle) = link.reset(on_wait)
        self.state = np.array([position, 0.0, wrapped(np.array(angle)), 0.0])
        self.ticks, self._read_at = 0, time.monotonic()

    def step(self, share: float) -> None:
        assert self.link
        reading = self.link.step(share)
        self._read_at = time.monotonic()
        self._take(reading)

    def cut(self) -> None:
        if self.link and self.link.driving:
            self.link.stop()

    def close(self) -> None:
        """Leave the link open, for the next world."""

    def _take(self, reading: Reading) -> None:
        port, names = self._body.port, (self._scene.base.name, "pole")
        if (ticks := reading.ticks - self._count) < 1:
            raise Failure(
                f"the count of ticks from {port} went from {self._count} to {reading.ticks}; the "
                "board may have restarted, as it does if the motor drains its power"
            )
        seconds = min(ticks, 10**9) * self._scene.dt
        moves = np.array(reading.positions) - self.state[::2]
        moves[1] = wrapped(moves[1:])[0]
        farthest = (abs(self.state[1::2]) + self._accelerations * seconds) * seconds + self._slacks
        for name, move, most in zip(names, moves, farthest, strict=True):
            if abs(move) > most:
                unit = "m" if name == "cart" else "rad"
                raise Failure(
                    f"by the readings from {port}, the {name} jumped {abs(move):.3g} {unit} in "
                    f"{seconds:.3g} s, which no rig can; check its encoder and the scale"
                )
        position, angle = reading.positions[0], self.state[2] + moves[1]
        speed, turning = moves / seconds
        self.state = np.array([position, speed, wrapped(np.array(angle)), turning])
        self._count, self.ticks = reading.ticks, ticks


class DevicePendulum(PendulumWorld):
    """A scene's task on a real rig, which has its own delay, motor, friction and noise.

    A fault ends the episode in a fall. Readings that make no sense end the run.
    """

    def __init__(self, scene: RigScene, test: RigScene, body: Body) -> None:
        scene = replace(scene, max_drive=min(scene.max_drive, test.max_drive))
        with closing(PendulumWorld(scene.simulated(), test, 1)) as rehearsal:
            rehearsal.reset(0)
            rehearsal.step(np.zeros(1, np.int64))  # loads the compiled code, while nothing moves
        self._rig, self._body = Rig(scene, body), body
        super().__init__(scene, test, 1)
        self._state = self._rig.state[None]
        self._fault: Fault | None = None  # that has ended this episode
        self._faults = self._faulty_episodes = 0  # in a row

    def _new_engine(self) -> Rig:
        return self._rig

    def begin(self, copies: Ints) -> Floats:
        self._faulty_episodes = self._faulty_episodes + 1 if self._fault else 0
        if self._faulty_episodes >= MOST_FAULTY_EPISODES:
            raise Failure(
                f"{self._fault}. A fault has ended {MOST_FAULTY_EPISODES} episodes in a row. If "
                "the rig keeps reaching its end stops, set the scene's limit inside them"
            )
        while True:
            try:
                self._rig.reset()
                self._require_within_limits()
                break
            except Fault as fault:
                self._count(fault)
                self._body.abandoned.wait(PROMPT_TIME)
        self._fault, self._state = None, self._rig.state[None]
        self._delay.reset(self.streams, copies)
        return self._observed(self._state, copies)

    def advance(self, control: Array) -> Advance:
        self._chosen = self._action_commands[control] if control.ndim == 1 else control[:, 0]
        if self._delayed:
            self._delay(self._chosen[:, None])  # only so that the pending commands are observed
        share = self._chosen[0] / self.spec.command[0].high * self.scene.max_drive
        self._step(0.0 if self._beyond_limits() else share)
        self._force = np.array([share * self._strength.values[0]])
        reward, test_reward, outcome = np.empty(1), np.empty(1), np.empty(1, np.int64)
        judge(self._state, self.lengths, self._limits, self._weights, reward, test_reward, outcome)
        if self._fault and outcome[0] != FALL:
            outcome[0] = FALL
            for paid, weights in zip((reward, test_reward), self._weights, strict=True):
                paid += Weights(*weights).fall
        return Advance(self._observed(self._state, ALL), reward, test_reward, outcome)

    def step(self, control: Array, look: bool = False) -> Data:
        reply = super().step(control, look)
        return reply | {"ticks": 0 if self._fault else self._rig.ticks}

    def catch_up(self) -> Floats | None:
        if self._fault or not self._rig.stale:
            return None
        for _ in range(2):  # a speed takes two readings
            self._step(0.0)
        return self._observed(self._state, ALL)

    def rest(self) -> None:
        self._rig.cut()

    def edit(self, copy: int, change: Data) -> Floats:
        raise BadInput("This is a real rig, so only a real hand can change it.")

    def _observed(self, states: Floats, copies: Copies) -> Floats:
        self._seen_angle = states[:, 2]
        readings = np.array(states[:, ::2] if self.scene.encoders else states)
        return self._delay.appended_to(readings, copies) if self._delayed else readings

    def _step(self, share: float) -> None:
        if self._fault:
            return
        try:
            self._rig.step(share)
            self._state, self._faults = self._rig.state[None], 0
        except Fault as fault:
            self._fault = fault
            self._count(fault)

    def _count(self, fault: Fault) -> None:
        self._faults += 1
        if self._faults >= MOST_FAULTS:
            raise Failure(f"{fault}. That is {MOST_FAULTS} faults in a row") from None
        self._body.notices.append(f"{fault}. The motor is cut.")

    def _beyond_limits(self) -> bool:
        position, _, angle, _ = self._rig.state
        risen = self.lengths[0] >= self._rise_steps
        return abs(position) > self.scene.limit or (risen and abs(angle) > self.scene.angle_limit)

    def _require_within_limits(self) -> None:
        if self._beyond_limits():
            base, (position, _, angle, _) = self.scene.base, self._rig.state
            raise Fault(
                f"{self._body.port} starts beyond the limits of {self.scene.name}, with the "
                f"{base.name} at {position:.3g} {base.unit} and the pole "
                f"{math.degrees(abs(angle)):.0f}° from upright"
            )


def _prompt(scene: RigScene) -> str:
    position, _, angle, _ = scene.start
    place = f"at {position:g} {scene.base.unit}" if position else "in the middle"
    pole = "hanging still" if math.cos(angle) < 0 else "upright"
    return (
        "Waiting for the rig. If it does not go back by itself, put the "
        f"{scene.base.name} {place} with the pole {pole}, and let go."
    )
