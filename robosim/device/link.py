"""The host's end of the line to a device: `reset`, `step` and `stop`, each answered by one line."""

import errno
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

import serial

from robosim.errors import BadInput, Failure

BAUD = 115_200
BOOT_TIME = 10.0  # seconds for a first answer: many boards restart as their port opens
STEP_TIME = 0.25  # seconds for a step's reading
STOP_TIME = 2.0  # seconds for the answer to a `stop`
HOLD_TIME = 0.1  # seconds for which the motor may stay on while the host sends no step
_POLL = 0.01  # seconds between looks at the clock
_LONGEST_LINE = 1000  # bytes


class Reading(NamedTuple):
    """A device's count of ticks, and its positions in metres and radians."""

    ticks: int
    positions: tuple[float, ...]


class Fault(Failure):
    """The device said `fault`, or a reading was lost. The motor is cut, and a reset may follow."""


def parse_reading(line: str) -> Reading | None:
    """Return the reading that a line holds, if it is a whole number and then two more numbers."""
    try:
        ticks, first, second = line.split()
        return Reading(int(ticks), (float(first), float(second)))
    except ValueError:
        return None


class Link:
    """An open device, whose motor is cut unless steps keep coming.

    It is cut as the link opens and closes, when a step fails in any way, and by a thread of the
    link's own if no step follows the last reading within `hold_time` seconds.
    """

    def __init__(
        self,
        port: str,
        baud: int = BAUD,
        *,
        step_time: float = STEP_TIME,
        hold_time: float = HOLD_TIME,
        boot_time: float = BOOT_TIME,
        on_comment: Callable[[str], None] | None = None,
    ) -> None:
        self.port = port
        self.driving = False  # a step has been sent, and no `stop` or `reset` since
        self.step_time, self.hold_time, self._on_comment = step_time, hold_time, on_comment
        self.comments = 0  # that the device has sent
        self._received = b""  # what has come since the last whole line
        self._read_at = 0.0  # when the last step's reading came
        self._talking = threading.RLock()
        self._closed = threading.Event()
        self._serial = _open(port, baud)
        try:
            self.stop(boot_time)
        except BaseException:
            self._serial.close()
            raise
        threading.Thread(target=self._cut_when_abandoned, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset(self, on_wait: Callable[[float], None] | None = None) -> Reading:
        """Have the device return to its start, however long that takes, and return its reading.

        Meanwhile `on_wait` is called often, with the seconds so far. It may raise to give up.
        """
        with self._talking:
            self._send("reset")
            self.driving = False
            asked = time.monotonic()
            while True:
                for line in self._lines(_POLL):
                    if reading := self._reading_in(line):
                        return reading
                if on_wait:
                    on_wait(time.monotonic() - asked)

    def step(self, share: float) -> Reading:
        """Apply a share of the full drive, from -1 to 1, and return the next tick's reading."""
        with self._talking:
            try:
                if not -1 <= share <= 1:
                    raise BadInput(f"a share of the drive is from -1 to 1, and not {share}")
                self.driving = True
                self._send(f"step {share:.4f}")
                reading = self._await_reading()
            except Fault:
                self.stop()  # a device that does not answer this either has failed for good
                raise
            except BaseException:
                self._try_to_stop()
                raise
            self._read_at = time.monotonic()
            return reading

    def stop(self, patience: float = STOP_TIME) -> None:
        """Cut the motor, and ask again until the device says `ok`. All before that is dropped."""
        with self._talking:
            self.driving = False
            # The pauses grow, because some boot loaders stay for as long as bytes keep coming.
            deadline, pause, heard = time.monotonic() + patience, 0.25, ""
            while True:
                self._send("stop")
                for line in self._lines(min(pause, deadline - time.monotonic())):
                    if line == "ok":
                        return
                    heard = line
                if time.monotonic() >= deadline:
                    break
                pause *= 2
            if heard := heard or self._received.decode("ascii", "replace"):
                raise Failure(
                    f"{self.port} sent {heard[:60]!r}, and never the 'ok' that answers 'stop'; "
                    f"check its program, and that it talks at {self._serial.baudrate} baud"
                )
            raise Failure(
                f"{self.port} is silent: it did not answer 'stop' within {patience:g} s; check "
                "that it has power, that its program runs, and that nothing else is using it"
            )

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            with self._talking:
                self._try_to_stop()
                self._serial.close()

    def _try_to_stop(self) -> None:
        with suppress(Failure):
            self.stop(self.step_time)

    def _cut_when_abandoned(self) -> None:
        while not self._closed.wait(_POLL):
            if self.driving and time.monotonic() - self._read_at > self.hold_time:
                with self._talking:  # a step may have been under way, so look again
                    if self.driving and time.monotonic() - self._read_at > self.hold_time:
                        self._try_to_stop()

    def _await_reading(self) -> Reading:
        for line in self._lines(self.step_time):
            if reading := self._reading_in(line):
                return reading
            if line != "ok":  # which is the late answer to a `stop` that was sent twice
                raise Fault(f"{self.port} sent {line[:60]!r} in place of a count and two positions")
        raise Fault(f"{self.port} sent no reading within {self.step_time:g} s")

    def _reading_in(self, line: str) -> Reading | None:
        word, _, words = line.partition(" ")
        if word == "fault":
            raise Fault(f"{self.port} reports a fault: {words[:200] or 'it gave no reason'}")
        reading = parse_reading(line)
        if reading and not all(map(math.isfinite, reading.positions)):
            raise Failure(f"{self.port} sent {line[:60]!r}, in which a position is not a number")
        return reading

    def _send(self, line: str) -> None:
        with self._plugged_in():
            self._serial.write(f"{line}\n".encode("ascii"))

    def _lines(self, seconds: float) -> Iterator[str]:
        """Yield the lines that come within some seconds, less blank ones and comments."""
        deadline, late = time.monotonic() + seconds, False
        while not late:
            # One more read follows the deadline, in case it was this process that was held up.
            late = time.monotonic() > deadline
            self._receive()
            while b"\n" in self._received:
                raw, _, self._received = self._received.partition(b"\n")
                text = raw.decode("ascii", "replace").replace("\t", " ")
                line = "".join(filter(str.isprintable, text)).strip()
                if line.startswith("#"):
                    self.comments += 1
                    if self._on_comment:
                        self._on_comment(line.lstrip("# "))
                elif line:
                    yield line

    def _receive(self) -> None:
        """Wait briefly for a byte, and take all that has come. A line may end in CR, LF or both."""
        with self._plugged_in():
            received = b"" if b"\n" in self._received else self._serial.read(1)
            while len(received) < _LONGEST_LINE and (waiting := self._bytes_waiting()):
                received += self._serial.read(waiting)
        self._received += received.replace(b"\r", b"\n")
        if len(self._received) > _LONGEST_LINE and b"\n" not in self._received:
            self._received += b"\n"

    def _bytes_waiting(self) -> int:
        """Count what has come. Of a socket, pyserial only says 1 if there is anything."""
        waiting = self._serial.in_waiting
        if waiting and self.port.startswith("socket://"):
            return len(self._serial._socket.recv(_LONGEST_LINE, socket.MSG_PEEK))
        return waiting

    @contextmanager
    def _plugged_in(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException:
            raise Failure(f"{self.port} is silent: it has stopped taking what is sent") from None
        except OSError as error:
            raise Failure(f"{self.port} was unplugged, or closed the connection") from error


def _open(port: str, baud: int) -> serial.Serial:
    try:
        line = serial.serial_for_url(
            port, baudrate=baud, timeout=_POLL, write_timeout=STOP_TIME, exclusive=True
        )
    except (OSError, ValueError) as error:
        raise _why_not_open(port, error) from None
    if connection := getattr(line, "_socket", None):
        # Or a `stop` would be held back until the unanswered step before it was acknowledged.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return line


def _why_not_open(port: str, error: Exception) -> Failure:
    cause = error.__context__ or error
    number = getattr(cause, "errno", None)
    # On Windows, pyserial keeps only the text of the system's error.
    if number in (errno.ENOENT, errno.ENXIO, errno.ENODEV) or "FileNotFoundError" in str(error):
        return BadInput(
            f"there is no port {port}; plug the device in, or list the ports with "
            "`python -m serial.tools.list_ports`"
        )
    if number in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
        return Failure(f"{port} is busy: close the other run or serial monitor that has it open")
    if number == errno.EACCES:
        return Failure(f"you lack permission to open {port}; on Linux, join the group `dialout`")
    if isinstance(cause, ConnectionRefusedError):
        return Failure(f"the connection to {port} was refused: no device is listening there")
    if isinstance(cause, TimeoutError | socket.gaierror):
        return Failure(f"cannot reach {port}: {cause}")
    return BadInput(
        f"cannot open {port!r} as a port such as /dev/ttyUSB0, COM3 or socket://HOST:PORT ({cause})"
    )
