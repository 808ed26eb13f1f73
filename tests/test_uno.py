"""An exported header fits an Arduino Uno, keeps time there, and chooses as its run does.

`pytest -m slow -s tests/test_uno.py` prints the figures that docs/export.md gives.
"""

from pathlib import Path

import numpy as np
import pytest
import uno
from exported import in_python

import robosim
from robosim.abstraction import Fields
from robosim.export.agreement import DRAW, acted, recorded, scans_in
from robosim.world.loader import with_keys
from robosim.world.world import build_world

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not uno.INSTALLED, reason="it needs avr-gcc and simavr"),
]

QUICK = {"engine": "equations", "validation": False}
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
LIMITS = (0.12, 3.5)  # metres, of a TurtleBot3's lidar
WHEEL = """
<link name="{0}"><collision><geometry><cylinder radius="0.035" length="0.02"/></geometry>
  <origin rpy="1.5708 0 0"/></collision></link>
<joint name="{0}_joint" type="continuous"><parent link="base_link"/><child link="{0}"/>
  <origin xyz="0 {1} 0"/><axis xyz="0 1 0"/></joint>"""
ROBOT = f"""<robot name="box">
<link name="base_link">
  <collision><geometry><box size="0.22 0.15 0.04"/></geometry></collision></link>
{WHEEL.format("left_wheel", 0.09)}{WHEEL.format("right_wheel", -0.09)}
</robot>"""
SKETCH = """
#include <Arduino.h>
#include "policy.h"

Policy policy;
float ranges[16];

void setup() { Serial.begin(9600); policy_reset(&policy); }

void loop() {
    ranges[0] = analogRead(A0);
    PolicyScan scan = {ranges, 16, -1.57, 0.21, 0.05, 4.0};
    if (const char *reason = policy_drive(&policy, &scan, 1, 0, 0, 0)) Serial.println(reason);
    analogWrite(3, policy.command[0] * 255);
}
"""


def exported(scene, folder, address, steps, **settings):
    keys = {"steps": steps, "settings": QUICK | settings, "connect": address}
    run = robosim.train(scene, out=folder / "run", **keys)
    run.export(folder / "policy.h")
    return run, in_python(run, folder), folder


@pytest.fixture(scope="module")
def arena(address, tmp_path_factory):
    return exported("arena", tmp_path_factory.mktemp("arena"), address, 40_000)


@pytest.fixture(scope="module")
def box(address, tmp_path_factory):
    folder = tmp_path_factory.mktemp("box")
    (folder / "box.urdf").write_text(ROBOT)
    return exported(folder / "box.urdf", folder, address, 40_000)


def firsts_of(choices):
    return [choice.first for choice in choices]


def driven_with(run, make, readings, millimetres, steps=40):
    """Drive the Python file by a lidar that sees all round. Return firsts, inputs and results."""
    view = 2 * np.pi * (1 - 1 / readings)
    lidar = {"beams": readings, "field_of_view": view, "range": LIMITS[1], "dropout": 0.03}
    world = build_world(with_keys(run.stored.plan.scene, {"lidar": lidar}))
    fields, reply = Fields(world.spec.observation), world.reset(5)
    policy = make(no_return=0 if millimetres else np.inf)
    policy.draw, first, log = lambda: DRAW, True, []
    for _ in range(steps):
        now = {name: fields.read(reply["observation"][0], name) for name in fields.by_name}
        goal = now["goal_distance"] * np.exp(1j * now["goal_bearing"])
        angles, speeds = (-view / 2, view / (readings - 1)), (now["speed"], now["turn_rate"])
        ranges = np.where(now["ranges"] >= LIMITS[1], np.inf, now["ranges"])
        if millimetres:
            ranges = np.nan_to_num(ranges, posinf=0).round(3)
        command = policy.drive(ranges, *angles, (goal.real, goal.imag), *speeds, *LIMITS)
        sent = (1000 * ranges).round() if millimetres else ranges
        given = [*angles, goal.real, goal.imag, *speeds, *sent]
        log.append((first, given, [bool(policy.stopped), *command]))
        reply = world.step(np.array([command]))
        if first := bool(reply["outcome"][0]):
            policy.reset()
    return map(np.array, zip(*log, strict=True))


def test_the_cart_pole_chooses_as_its_run_does_and_in_time(address, client, tmp_path):
    run, policy, _ = exported("cartpole", tmp_path, address, 50_000)
    choices = recorded(client, run.stored, 10_000)
    print(replay := uno.replay(tmp_path, firsts_of(choices), [c.observation for c in choices]))

    assert replay.agreement(acted(policy, choices)) >= 0.999
    assert replay.seconds < policy.dt and replay.free_ram >= 512


@pytest.mark.parametrize("robot", ["arena", "box"])
def test_a_rover_drives_as_its_run_does_and_in_time(robot, request, client):
    run, policy, folder = request.getfixturevalue(robot)
    choices = recorded(client, run.stored, 1000)
    print(
        replay := uno.replay(folder, firsts_of(choices), scans_in(policy, choices), limits=(0, 0))
    )
    never_stopped = np.column_stack([np.zeros(len(choices)), acted(policy, choices)[:, 1:]])

    assert replay.agreement(never_stopped) >= 0.999
    assert replay.seconds < policy.dt and replay.free_ram >= 512


@pytest.mark.parametrize(("readings", "millimetres"), [(180, False), (360, True)])
def test_a_rover_keeps_up_with_a_real_lidars_scans(readings, millimetres, arena):
    run, policy, folder = arena
    firsts, given, expected = driven_with(run, policy, readings, millimetres)
    flags = ["-DPOLICY_MILLIMETRES=1", "-DPOLICY_NO_RETURN=0"] if millimetres else []
    print(replay := uno.replay(folder, firsts, given, *flags, limits=LIMITS))

    assert replay.agreement(expected) == 1 and expected[:, 0].mean() < 0.2
    assert replay.seconds < policy.dt and replay.free_ram >= 400


def test_a_scan_that_leaves_no_room_for_the_stack_stops_the_robot(arena):
    run, policy, folder = arena
    firsts, given, expected = driven_with(run, policy, 360, millimetres=False, steps=5)
    replay = uno.replay(folder, firsts, given, limits=LIMITS)

    assert expected[:, 1:].any() and replay.agreement([1, 0, 0]) == 1 and replay.free_ram > 0


@pytest.mark.skipif(not ARDUINO.is_dir(), reason="it needs Arduino's core")
def test_an_arduino_sketch_compiles(arena):
    (arena[2] / "sketch.cpp").write_text(SKETCH)
    flags = ["-I", ARDUINO / "cores/arduino", "-I", ARDUINO / "variants/standard"]
    flags += ["-c", "-std=gnu++11", "-DF_CPU=16000000L", *uno.WARNINGS]
    built = uno.build(arena[2], "sketch.cpp", *flags, compiler="avr-g++")

    assert built.returncode == 0, built.stderr


@pytest.mark.parametrize(
    ("scene", "settings", "reason"),
    [
        ("cartpole", {"abstraction.mirror": False, "abstraction.tilings": 16}, "flash memory"),
        ("arena", {"lidar.beams": 360}, "bytes of RAM"),
    ],
)
def test_a_policy_too_large_for_the_chip_does_not_build(scene, settings, reason, address, tmp_path):
    exported(scene, tmp_path, address, 500, **settings)
    built = uno.build(tmp_path, uno.HERE / "firmware.c", "-DSTEADY=0")

    assert built.returncode != 0 and reason in built.stderr
