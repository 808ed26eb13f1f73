"""A world that runs by the clock equals one in lockstep that is sent the held actions."""

import time

import numpy as np
import pytest

from robosim.errors import BadInput
from robosim.world.loader import load_scene


def test_missed_ticks_hold_the_last_action_and_are_reported(client):
    scene = load_scene("cartpole", {"angle_limit": 4, "track_limit": 1000, "time_limit": 1000})
    clocked, lockstep = client.open(scene, realtime=True), client.open(scene)
    clocked.reset(5), lockstep.reset(5)
    time.sleep(0.1)  # the clock starts with the first step
    began, held, missed = time.monotonic(), None, []
    for force, pause in [(1.0, 0), (-1.0, 0), (0.5, 0), (-0.5, 0.5), (0.2, 0), (0.0, 0)]:
        time.sleep(pause)
        reply = clocked.step(command=[force])
        ticks = [lockstep.step(command=[it]) for it in [held] * reply["missed"] + [force]]
        np.testing.assert_array_equal(reply["observation"], ticks[-1]["observation"])
        assert reply["reward"][0] == len(ticks)
        assert reply["length"][0] * scene.dt <= time.monotonic() - began  # never ahead of the clock
        held, missed = force, [*missed, reply["missed"]]
    assert missed[0] == 0 < missed[3]


def test_an_episode_that_ends_unattended_is_reported_by_the_next_step(client):
    clocked, lockstep = client.open("cartpole", realtime=True), client.open("cartpole")
    clocked.reset(1), lockstep.reset(1)
    while not (fall := lockstep.step([1]))["terminated"][0]:
        pass
    reply = clocked.step([1])
    while not reply["terminated"][0]:
        time.sleep(0.6)
        reply = clocked.step([1])
    assert reply["missed"] > 0
    for key in ("final_observation", "observation", "length"):
        np.testing.assert_array_equal(reply[key], fall[key])
    time.sleep(0.1)
    reply = clocked.step([0])
    assert (reply["length"][0], reply["missed"]) == (1, 0)


def test_real_time_needs_a_clock_and_one_copy(client):
    with pytest.raises(BadInput, match="no clock"):
        client.open("cliff", realtime=True)
    with pytest.raises(BadInput, match="one copy"):
        client.open("cartpole", 2, realtime=True)
