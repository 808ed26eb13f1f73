"""Two levels of abstraction: values over the floor grid, and a learned table beneath them.

The grid is planned, not learned. Its values give a waypoint a little way ahead, and the update
in q_learning.py learns to drive there, seeing the waypoint where it would otherwise see the goal.
Where odometry is not exact, a particle filter says where on the grid the robot is.
"""

from typing import Any, Literal, NoReturn

import numpy as np
from robosim_controllers.q_learning import QLearning
from robosim_controllers.straight import steer
from robosim_controllers.waypoints import COLLISION, waypoint_reward

from robosim.abstraction.lidar import retargeted
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Count, NonNegative, Positive
from robosim.errors import BadInput
from robosim.learning.controller import Context, Step, View
from robosim.learning.parameters import TableParameters

from .costmap import Costmap
from .particle_filter import Localiser


class Navigator(QLearning):
    """Plans a way over a floor grid, and learns to follow it."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        lookahead: Positive = 0.45  # metres to the waypoint
        # A step that ends with less room than this many metres costs 1.
        near_gap: NonNegative = 0.04
        # "straight" steers at the waypoint and learns nothing, as a baseline.
        follower: Literal["learned", "straight"] = "learned"
        # A particle filter corrects the pose; "odometry" is dead reckoning.
        localisation: Literal["particles", "odometry"] = "particles"
        forgets: bool = True  # whether it erases obstacles that the lidar has since seen through
        # In a test, an action that was tried less often than this gives way to the one most like
        # the baseline's.
        trusted_visits: Count = 10

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        learning = {"alpha", "gamma", "epsilon", "temperature", "initial_value", "near_gap"}
        return {*learning, "trusted_visits"} if parameters.follower == "straight" else set()

    @classmethod
    def baselines(cls, parameters: Any) -> dict[str, tuple[str, ...]]:
        followers = {"follower": ("random", "straight")} if parameters.follower == "learned" else {}
        return followers | {"localisation": ("odometry",)}

    @property
    def epsilon(self) -> float:
        return 1.0 if self.agent.swapped.get("follower") == "random" else super().epsilon

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.require("ranges", "goal_bearing")
        if self.agent.functions.reward:
            raise BadInput("reward: navigator does not learn from a scene's reward; leave it out")
        self.fields, self.reads_observations = self.abstraction.fields, True
        known, details, parameters = self.world.map(), self.spec.details, self.parameters
        exact = details.get("start_known", True) and not details.get("drift")
        method = self.agent.swapped.get("localisation", parameters.localisation)
        localises = method == "particles" and not exact
        self.localiser = Localiser(known, self.spec, self.rng) if localises else None
        self.costmap = Costmap(known, self.fields, self.spec.copies, parameters.forgets, localises)
        self.waypoints = self.on_map = np.zeros((self.spec.copies, 2))
        self.new_episode = np.ones(self.spec.copies, bool)
        self.state_seen = 0

    def act(self, view: View) -> Array:
        if self.new_episode.any():
            self.costmap.forget(self.new_episode)
            if self.localiser:
                self.localiser.begin(view.observation, self.new_episode)
            self.waypoints = self.plan(view, self.new_episode)
        self.seen = self.towards(self.waypoints, view)
        self.state_seen = self.seen.state[0]
        if self.agent.swapped.get("follower", self.parameters.follower) == "straight":
            return steer(self.fields.read(self.seen.observation, "goal_bearing"), self.spec)
        actions = super().act(self.seen)
        return actions if self.learning or self.epsilon else self.where_trusted(actions)

    def as_policy(self) -> NoReturn:
        raise BadInput(
            "navigator plans on a map, from its pose; export a run of q-learning, td-lambda or "
            "options, which drive by the scan and the goal alone"
        )

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        self.waypoints, self.new_episode = self.plan(view, changed), np.zeros_like(changed)
        return self.act(view)

    def where_trusted(self, actions: Ints) -> Ints:
        """Replace each little-tried action with the one most like the baseline's command.

        An open floor teaches little about tight corners (after Laroche and others, 2019).
        """
        seen, motions = self.seen, self.spec.details.get("motions")
        visits = self.q.visits[self.states(seen)[:, 0], actions]
        if motions is None or (trusted := visits >= self.parameters.trusted_visits).all():
            return actions
        limits = np.array([field.high for field in self.spec.command])
        wanted = steer(self.fields.read(seen.observation, "goal_bearing"), self.spec) / limits
        unlike = np.abs(wanted.clip(-1, 1)[:, None] - motions / limits).sum(axis=2)
        return np.where(trusted, actions, np.where(seen.allowed, unlike, np.inf).argmin(axis=1))

    def learn(self, step: Step) -> None:
        """Learning waits for `observe`, which finds the next waypoint."""

    learn_to_follow = QLearning.learn

    def observe(self, step: Step) -> None:
        everyone, aimed_at = np.ones(self.spec.copies, bool), self.waypoints
        self.waypoints = self.plan(step.after, everyone)
        self.new_episode = step.ended
        if self.learning and self.parameters.follower == "learned":
            crashed = step.outcome == self.spec.outcomes.index("collision")
            reward = waypoint_reward(step, self.fields, aimed_at, self.parameters.near_gap)
            reward[crashed] += COLLISION
            after = self.towards(self.waypoints, step.after)
            # To the table, the goal is one more waypoint: only a crash ends its task.
            seen = step._replace(before=self.seen, reward=reward, after=after, terminated=crashed)
            self.learn_to_follow(seen)

    def plan(self, view: View, copies: Flags) -> Floats:
        """Return waypoints, renewed for some copies, in the frame of their odometry."""
        observation, localiser = view.observation, self.localiser
        if localiser:
            observation, jumped = localiser.update(observation, copies)
            self.costmap.forget(jumped)  # what it saw from the wrong pose is in the wrong place
        planned = self.costmap.update(observation, copies, self.parameters.lookahead)
        self.on_map = np.where(copies[:, None], planned, self.on_map)
        return localiser.as_reckoned(self.on_map) if localiser else self.on_map

    def towards(self, waypoints: Floats, view: View) -> View:
        observation = retargeted(view.observation, self.fields, waypoints)
        return View(observation, self.abstraction(observation), view.allowed)

    def notes(self) -> Data:
        waypoint, floor = self.on_map[0].tolist(), self.costmap.picture(0)
        notes = {"subgoal": waypoint, "floor": floor, "state": int(self.state_seen)}
        notes["route"] = self.costmap.route(0)
        return notes | ({"particles": self.localiser.particles(0)} if self.localiser else {})
