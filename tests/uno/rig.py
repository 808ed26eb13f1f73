"""robosim's sketch on an emulated Uno, with the cart-pole of rig.c on its pins."""

import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import uno

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
CORE = ARDUINO / "cores/arduino"
INSTALLED = uno.INSTALLED and ARDUINO.is_dir()
FLAGS = [
    *("-mmcu=atmega328p", "-Os", "-DF_CPU=16000000L", "-ffunction-sections", "-fdata-sections"),
    *("-I", CORE, "-I", ARDUINO / "variants/standard"),
]
C_FILES = ["hooks.c", "wiring.c", "wiring_analog.c", "wiring_digital.c"]
CPP_FILES = ["main.cpp", "abi.cpp", "Print.cpp", "HardwareSerial.cpp", "HardwareSerial0.cpp"]
CPP = ["avr-g++", *FLAGS, "-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"]


class Change(NamedTuple):
    """A change of the motor's drive, by the chip's clock."""

    seconds: float
    silence: float  # seconds since the host's last line
    drive: float
    position: float
    angle: float


class Bench:
    """A folder with Arduino's core and the emulator built in it."""

    def __init__(self, folder, sketch):
        self.folder, self.sketch = folder, sketch
        self._run("avr-gcc", *FLAGS, "-c", *(CORE / name for name in C_FILES))
        self._run(*CPP, "-c", *(CORE / name for name in CPP_FILES))
        self._run("cc", "-O2", uno.HERE / "rig.c", "-o", "rig", "-lsimavr", "-lm")

    def _run(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def board(self, *options, **constants):
        """Upload the sketch with some constants changed. `options` are those of rig.c."""
        text = self.sketch
        for name, value in ({"CART_COUNTS": 20000} | constants).items():
            text, count = re.subn(rf"(?m)^(const \w+ {name} = )[^;]+", rf"\g<1>{value}", text)
            assert count == 1, name
        (self.folder / "sketch.cpp").write_text(f"#include <Arduino.h>\n{text}")
        parts = ["sketch.cpp", *self.folder.glob("*.o")]
        self._run(*CPP, *uno.WARNINGS, *parts, "-Wl,--gc-sections", "-o", "sketch.elf", "-lm")
        self._run("avr-objcopy", "-O", "binary", "sketch.elf", "sketch.bin")
        return Board(self.folder, options)


class Board:
    """A board on a loopback socket. Like a real Uno, it starts when its port is opened."""

    def __init__(self, folder, options):
        self._folder, self._options = folder, options
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(120)
        self.address = self._listener.getsockname()
        self.port = "socket://{}:{}".format(*self.address)
        self._session = ThreadPoolExecutor(1).submit(self._serve)

    def _serve(self):
        with self._listener:
            wire, _ = self._listener.accept()
        with wire, (self._folder / "motor.log").open("w") as log:
            wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            command = ["./rig", "sketch.bin", *self._options]
            subprocess.run(
                command, cwd=self._folder, stdin=wire, stdout=wire, stderr=log, check=True
            )

    def changes(self):
        """Wait for the host to go, and return all that the motor did."""
        self._session.result(120)
        lines = (self._folder / "motor.log").read_text().splitlines()
        return [Change(*map(float, line.split())) for line in lines]
