"""Loads exported files as their users would, and gives the C one the Python one's methods."""

import ctypes
import importlib.util
import shutil
import subprocess

import numpy as np
import pytest

from robosim.export.agreement import STEADY

WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wdouble-promotion -Wundef -Werror"
PROGRAM = """
#include "policy.h"
static Policy policy;
double *command(void) { return policy.command; }
int command_size(void) { return POLICY_COMMAND_SIZE; }
void reset(void) { policy_reset(&policy); }
void seed(uint32_t random) { policy.random = random; }
int act(const double *observation) { return policy_act(&policy, observation); }
"""
DRIVING = """
const char *drive(const float *ranges, int count, const double *x) {
    PolicyScan scan = {ranges, count, x[0], x[1], x[6], x[7]};
    return policy_drive(&policy, &scan, x[2], x[3], x[4], x[5]);
}
"""


def in_python(run, folder):
    spec = importlib.util.spec_from_file_location("policy", run.export(folder / "policy.py").file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.Policy


def in_c(run, folder, mount=None, **settings):
    if not (compiler := shutil.which("gcc") or shutil.which("clang")):
        pytest.skip("there is no C compiler")
    drives = run.export(folder / "policy.h").drives
    (folder / "program.c").write_text(PROGRAM + DRIVING * drives)
    flags = ["-std=c99", *WARNINGS.split(), "-shared", "-fPIC"]
    flags += [f"-DPOLICY_MOUNT_{('X', 'Y', 'YAW')[n]}={it}" for n, it in enumerate(mount or ())]
    flags += [f"-DPOLICY_{name.upper()}={value:g}" for name, value in settings.items()]
    command = [compiler, *flags, "program.c", "-o", "program.so", "-lm"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return lambda: Compiled(ctypes.CDLL(str(folder / "program.so")))


class Compiled:
    draw = None  # a test sets this to have every tie broken alike

    def __init__(self, library):
        self.library, self.reset = library, library.reset
        library.command.restype = ctypes.POINTER(ctypes.c_double)
        self.command = np.ctypeslib.as_array(library.command(), (library.command_size(),))
        self.reset()

    def act(self, observation, allowed=None):
        if self.draw:
            self.library.seed(ctypes.c_uint32(STEADY))
        action = self.library.act(np.array(observation, float).ctypes)
        return self.command.copy() if action == -1 else action

    def drive(self, ranges, start, step, goal, speed=0, turn_rate=0, range_min=0, range_max=0):
        numbers = np.array([start, step, *goal, speed, turn_rate, range_min, range_max], float)
        self.library.drive.restype = ctypes.c_char_p
        reason = self.library.drive(
            np.array(ranges, np.float32).ctypes, len(ranges), numbers.ctypes
        )
        self.stopped = (reason or b"").decode()
        return tuple(self.command)
