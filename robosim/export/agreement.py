"""Plays a run, and counts the steps at which an exported policy would have chosen otherwise."""

import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from robosim.arrays import Array, Flags, Floats
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.export.header import c_source
from robosim.learning.controller import Step
from robosim.runs.folder import StoredRun
from robosim.shell import split_command
from robosim.text import one_line
from robosim.training.evaluation import copies_for
from robosim.training.loop import TEST, EnvBatch, Setup, open_batches, play

DRAW = 0.3819  # both sides break every tie with this, where they would draw at random
STEADY = (int(DRAW * 2**32) - 1013904223) * pow(1664525, -1, 2**32) % 2**32  # C draws DRAW next
COMPILERS = ("cc", "gcc", "clang")
TRIAL = "#include <math.h>\n#include <stdio.h>\nint main(void) { return 0; }\n"


class Decision(NamedTuple):
    """What a run saw at one step, and what it chose."""

    first: bool  # of its episode
    observation: Floats
    allowed: Flags
    action: Array


class _Steady:
    """Stands in for a random generator, and always draws DRAW."""

    def random(self, size: Any) -> Floats:
        return np.full(size, DRAW)

    def integers(self, count: int, size: Any) -> Array:
        return np.full(size, int(DRAW * count))


def recorded(client: Client, run: StoredRun, steps: int) -> list[Decision]:
    """Return some steps of test episodes, with each copy's in turn. No real body is moved."""
    plan = replace(run.plan, scene=run.plan.scene.simulated())
    if plan.scene.one_body:
        return []
    copies = copies_for(plan.scene, 25 if steps > 1000 else 5)
    if plan.scene.copies_together > 1:
        copies = plan.scene.copies_together
    logs: list[list[Decision]] = [[] for _ in range(copies)]
    first = np.ones(copies, bool)

    def record(batch: EnvBatch, step: Step) -> None:
        rows = zip(
            first.tolist(), step.before.observation, step.before.allowed, step.action, strict=True
        )
        for log, row in zip(logs, rows, strict=True):
            log.append(Decision(*row))
        first[:] = step.ended

    setup = Setup(plan.controller, run.agent(), plan.scene, copies, TEST, (0,))
    with open_batches(client, setup) as (batch,):
        batch.controller.rng = _Steady()  # type: ignore[assignment]
        play([batch], lambda _: len(logs[0]) * copies < steps, record)
    return [choice for log in logs for choice in log]


def differences(make: Callable[[], Any], choices: list[Decision], masked: bool = False) -> int:
    """With `masked` the policy is given the world's mask, and otherwise must make its own."""
    policy, count = make(), 0
    policy.draw = lambda: DRAW
    for first, observation, allowed, action in choices:
        if first:
            policy.reset()
        chosen = policy.act(observation, allowed if masked else None)
        count += not np.allclose(chosen, action, rtol=1e-9, atol=1e-9)
    return count


def working_compiler() -> list[str] | None:
    """Return the command of a C compiler whose programs run on this computer, if there is one."""
    for command in [split_command(os.environ.get("CC", "")), *([name] for name in COMPILERS)]:
        if command and shutil.which(command[0]):
            try:
                _output_of(command, {"main.c": TRIAL})
            except (OSError, subprocess.CalledProcessError):
                continue  # it is for another chip, or has no C library
            return command
    return None


def differences_in_c(compiler: list[str], header: str, policy: Any, choices: list[Decision]) -> int:
    """Count the steps at which a header's `policy_act` chooses otherwise than the run."""
    given = np.array([choice.observation for choice in choices])
    return _mismatches(compiler, header, choices, given, acted(policy, choices))


def acted(policy: Any, choices: list[Decision]) -> Floats:
    """Return a row for each step of a run: the action as C numbers it, and the command."""
    actions = np.array([choice.action for choice in choices])
    if not policy.actions:
        return np.column_stack([np.full(len(actions), -1), actions])
    commands = actions if policy.commands is None else policy.commands[actions]
    return np.column_stack([actions, commands.reshape(len(actions), -1)])


def driving_differences_in_c(
    compiler: list[str], header: str, policy: Any, choices: list[Decision]
) -> int:
    """Count the steps at which `policy_drive` differs from Python's `drive`, on a run's scans."""
    given = scans_in(policy, choices)
    expected = driven(policy, choices, given)
    return _mismatches([*compiler, "-DDRIVING"], header, choices, given, expected)


def scans_in(policy: Any, choices: list[Decision]) -> Floats:
    """Return a row for each step: the scan's two angles, the goal, both speeds, and the ranges."""
    fields, observations = policy.fields, np.array([choice.observation for choice in choices])
    goal = np.zeros(len(choices), complex)
    if policy.goal_radius:
        bearing = fields.read(observations, "goal_bearing")
        goal = fields.read(observations, "goal_distance") * np.exp(1j * bearing)
    first, second = fields["ranges"].angles[:2]
    angles = np.tile([first - policy.mount[2], second - first], (len(choices), 1))
    speeds = [fields.read(observations, name) for name in ("speed", "turn_rate")]
    ranges = fields.read(observations, "ranges").astype(np.float32)
    return np.column_stack([angles, goal.real, goal.imag, *speeds, ranges])


def driven(make: Callable[[], Any], choices: list[Decision], scans: Floats) -> Floats:
    """Return a row for each step: whether `drive` stopped the robot, and its command."""
    policy, results = make(), []
    policy.draw = lambda: DRAW
    for choice, row in zip(choices, scans, strict=True):
        if choice.first:
            policy.reset()
        command = policy.drive(row[6:], *row[:2], goal=row[2:4], speed=row[4], turn_rate=row[5])
        results.append([bool(policy.stopped), *command])
    return np.array(results)


def _mismatches(
    compiler: list[str], header: str, choices: list[Decision], given: Floats, expected: Floats
) -> int:
    """Run replay.c on a row of numbers for each step, and count its unexpected lines."""
    program = c_source("replay.c")
    flags = [f"-DGIVEN={given.shape[1]}", f"-DSTEADY={STEADY}UL"]
    rows = np.column_stack([[choice.first for choice in choices], given])
    lines = "\n".join(" ".join(map(repr, row)) for row in rows.tolist())
    try:
        output = _output_of([*compiler, *flags], {"main.c": program, "policy.h": header}, lines)
    except subprocess.CalledProcessError as error:
        reason = one_line(error.stderr, 300) or f"exit status {error.returncode}"
        raise BadInput(f"its C does not build and run with {compiler[0]}: {reason}") from None
    results = np.array(output.split(), float).reshape(expected.shape)
    return int((~np.isclose(results, expected, rtol=1e-9, atol=1e-9)).any(axis=1).sum())


def _output_of(compiler: list[str], sources: dict[str, str], lines: str = "") -> str:
    """Build main.c in a folder of its own, and return what it prints when it reads some lines."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in sources.items():
            (folder / file).write_text(text, "utf-8")
        program = folder / "main.exe"
        build = [*compiler, "-std=c99", str(folder / "main.c"), "-o", str(program), "-lm"]
        subprocess.run(build, capture_output=True, errors="replace", check=True)
        run = subprocess.run([program], input=lines, capture_output=True, text=True, check=True)
    return run.stdout
