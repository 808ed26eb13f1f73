"""An emulated Arduino Uno, on which an exported header replays a run's steps."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robosim.export.agreement import STEADY

HERE = Path(__file__).parent
HERTZ, RAM = 16_000_000, 2048
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
INSTALLED = bool(shutil.which("avr-gcc")) and Path("/usr/include/simavr").is_dir()


class Replay(NamedTuple):
    results: np.ndarray  # for each step, the action or whether it stopped, and then the command
    seconds: float  # of the slowest step
    free_ram: int  # bytes that neither variables nor the stack ever took
    flash: int  # bytes

    def __str__(self):
        return f"{1000 * self.seconds:.1f} ms, {self.free_ram} bytes free, {self.flash} of flash"

    def agreement(self, expected):
        """Return the share of steps with the expected result, to a 32-bit float's precision."""
        return np.isclose(self.results, expected, rtol=1e-4, atol=1e-4).all(axis=1).mean()


def build(folder, source, *flags, compiler="avr-gcc"):
    """Build program.elf in the folder that holds policy.h, and return the finished process."""
    command = [
        compiler,
        "-mmcu=atmega328p",
        "-Os",
        "-I.",
        *flags,
        source,
        "-o",
        "program.elf",
        "-lm",
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def replay(folder, firsts, given, *flags, limits=None):
    """Give a row for each step to `policy_act`, or with a lidar's `limits` to `policy_drive`."""

    def run(*command, **more):
        return subprocess.run(command, cwd=folder, capture_output=True, check=True, **more)

    flags = ["-std=gnu99", f"-DSTEADY={STEADY}UL", *WARNINGS, *flags]
    if limits:
        flags += [f"-DRANGE_MIN={limits[0]}", f"-DRANGE_MAX={limits[1]}"]
        flags += [f"-DREADINGS={given.shape[1] - 6}"]
    built = build(folder, HERE / "firmware.c", *flags)
    assert built.returncode == 0, built.stderr
    code, data, zeroed = map(int, run("avr-size", "program.elf").stdout.split()[6:9])
    run("avr-objcopy", "-O", "binary", "program.elf", "program.bin")
    run("cc", "-O2", HERE / "emulator.c", "-o", "emulator", "-lsimavr")
    steps = np.column_stack([firsts, given]).astype("<f4")
    done = run("./emulator", "program.bin", input=steps.tobytes())
    cycles, stack = map(int, done.stderr.split())
    results = np.frombuffer(done.stdout, "<f4").reshape(len(steps), -1)
    return Replay(results, cycles / HERTZ, RAM - data - zeroed - stack, code + data)
