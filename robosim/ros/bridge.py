"""Runs a world as a robot on ROS 2 topics, one episode after another."""

import time
from typing import Any

import numpy as np

from robosim.arrays import Data
from robosim.client.connection import RemoteWorld
from robosim.ros.link import RosLink
from robosim.ros.node import STOP, Command

PATIENCE = 2.0  # seconds that a lockstep waits for a driver that answered the last scan


class Bridge:
    """Each tick publishes what the robot senses, and then steps on the latest command.

    That command holds until another comes, as on most bases, so stopping is the driver's job.
    """

    def __init__(self, world: RemoteWorld, topics: Any, link: RosLink, lockstep: bool) -> None:
        self.world, self.topics, self.link, self.lockstep = world, topics, link, lockstep
        self.stopped = False
        self.late = 0  # ticks for which the world was too slow
        self._dt, self._ticks, self._due = world.spec.dt, 0, time.monotonic()
        self._answered = False
        world.reset()
        world.step(command=[STOP])  # a first step loads code, for longer than a driver would wait

    def stop(self) -> None:
        self.stopped = True

    def play(self, seed: int, episode: int) -> tuple[str, float] | None:
        """Return an episode's outcome and its seconds, or None if the bridge is stopped first."""
        world, spec = self.world, self.world.spec
        low, high = np.array([(field.low, field.high) for field in spec.command]).T
        reply = world.reset(seed, first=episode, look=True)
        observation, look, command = reply["observation"][0], reply["look"], None
        self.link.command()  # any that is left was meant for the last episode
        self.link.publish(self.topics.began(self._stamp(), look))
        self._due = time.monotonic()
        while not self.stopped:
            command = self._tick(observation, look) or command
            if command is None:  # the episode waits for its driver
                continue
            reply = world.step(command=np.clip([command], low, high), look=True)
            observation, look = reply["final_observation"][0], reply["look"]
            if outcome := reply["outcome"][0]:
                self._tick(observation, look)
                return spec.outcomes[outcome], round(reply["length"][0] * spec.dt, 9)
        return None

    def _stamp(self) -> int:
        return 10**9 + round(self._ticks * self._dt * 1e9) if self.lockstep else time.time_ns()

    def _tick(self, observation: np.ndarray, look: Data) -> Command | None:
        self._ticks += 1
        stamp = self._stamp()
        clock = self.topics.clock(stamp) if self.lockstep else {}
        self.link.publish(clock | self.topics.sensed(stamp, observation, look))
        if self.lockstep:
            command = self.link.command(PATIENCE if self._answered else self._dt)
            self._answered = command is not None
            return command
        self._due += self._dt
        if self._due < time.monotonic():  # it does not hurry to catch up
            self._due, self.late = time.monotonic() + self._dt, self.late + 1
        time.sleep(max(0.0, self._due - time.monotonic()))
        return self.link.command()
