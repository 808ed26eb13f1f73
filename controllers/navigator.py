"""Two levels of abstraction: values over the floor grid, and a learned table beneath them.

The grid is planned, not learned. Its values give a waypoint a little way ahead, and Q-learning
learns to drive there, seeing the waypoint where it would otherwise see the goal.
"""

from typing import Any, Literal

import numpy as np

from robosim.abstraction.lidar import pose_of, retargeted, sighting
from robosim.arrays import Array, Data, Floats
from robosim.checking import NonNegative, Positive
from robosim.learning.controller import Context, Step, View
from robosim.learning.costmap import Costmap
from robosim.learning.parameters import TableParameters

from .q_learning import QLearning
from .straight import steer


class Navigator(QLearning):
    """Plans a way over a floor grid, and learns to follow it."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        lookahead: Positive = 0.45  # metres to the waypoint
        near_gap: NonNegative = 0.04  # a step that ends with less room than this costs 1
        follower: Literal["learned", "straight"] = "learned"  # "straight" is the baseline

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        learning = {"alpha", "gamma", "epsilon", "temperature", "initial_value", "near_gap"}
        return learning if parameters.follower == "straight" else set()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.require("ranges", "goal_bearing")
        self.fields = self.abstraction.fields
        self.chart = Costmap(self.world.map(), self.fields, self.spec.copies)
        self.waypoints = np.zeros((self.spec.copies, 2))
        self.new_episode = np.ones(self.spec.copies, bool)
        self.state_seen = 0

    def act(self, view: View) -> Array:
        if self.new_episode.any():
            self.chart.forget(self.new_episode)
            first = self.chart.update(view.observation, self.new_episode, self.parameters.lookahead)
            self.waypoints[self.new_episode] = first[self.new_episode]
        self.seen = self.towards(self.waypoints, view)
        self.state_seen = self.seen.state[0]
        if self.parameters.follower == "straight":
            return steer(self.fields.read(self.seen.observation, "goal_bearing"), self.spec)
        return super().act(self.seen)

    def learn(self, step: Step) -> None:
        """Learning waits for `observe`, which finds the next waypoint."""

    def observe(self, step: Step) -> None:
        everyone, aimed_at = np.ones(self.spec.copies, bool), self.waypoints
        self.waypoints = self.chart.update(
            step.after.observation, everyone, self.parameters.lookahead
        )
        self.new_episode = step.ended
        if self.learning and self.parameters.follower == "learned":
            crashed = step.outcome == self.spec.outcomes.index("collision")
            reward = self.reward(step, aimed_at) - 20 * crashed
            after = self.towards(self.waypoints, step.after)
            # To the table, the goal is one more waypoint: only a crash ends its task.
            super().learn(
                step._replace(before=self.seen, reward=reward, after=after, terminated=crashed)
            )

    def reward(self, step: Step, waypoints: Floats) -> Floats:
        """Pay 10 a metre towards the waypoint, and charge 1 for a close shave."""
        before, after = (
            sighting(pose_of(view.observation, self.fields), waypoints)[0]
            for view in (step.before, step.after)
        )
        gap = (
            self.fields.read(step.after.observation, "ranges").min(axis=1)
            - self.fields["ranges"].radius
        )
        return 10 * (before - after) - (gap < self.parameters.near_gap)

    def towards(self, waypoints: Floats, view: View) -> View:
        observation = retargeted(view.observation, self.fields, waypoints)
        return View(observation, self.abstraction(observation), view.allowed)

    def notes(self) -> Data:
        waypoint, floor = self.waypoints[0].tolist(), self.chart.picture(0)
        return {"subgoal": waypoint, "floor": floor, "state": int(self.state_seen)}
