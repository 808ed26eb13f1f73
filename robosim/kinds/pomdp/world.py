"""A POMDP as a world. No reply holds its state: not even a look, or a picture."""

from dataclasses import replace

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Floats, Ints
from robosim.errors import about
from robosim.kinds.pomdp import PomdpScene
from robosim.kinds.pomdp.cassandra import parse
from robosim.planning.pomdp import drawn
from robosim.world.looks import PlainLooks, Snapshot
from robosim.world.world import Advance, Traits, World

NOTHING_YET = "nothing yet"  # what is observed before the first action; it has the last number


class PomdpWorld(World):
    """Draws each move and each observation from the file's chances."""

    def __init__(self, scene: PomdpScene, test: PomdpScene, copies: int) -> None:
        with about("model"):
            pomdp, self.names, self.in_costs = parse(scene.model)
        self.pomdp = pomdp = replace(pomdp, discount=scene.discount)
        self._observations = (*self.names["observations"], NOTHING_YET)
        seen = Field(
            "observation", "", 0, pomdp.observations, discrete=True, words=self._observations
        )
        traits = Traits(
            observation=(seen,),
            action_names=self.names["actions"],
            step_limit=scene.step_limit,
            successes=(),
            details={
                "discount": scene.discount,
                "hidden": True,
                "observations": self._observations,
            },
        )
        super().__init__(scene, copies, traits)
        self._states = np.zeros(copies, np.int64)
        self._actions, self._seen = np.zeros((2, copies), np.int64)
        self._rewards = np.zeros(copies)
        # The moves of the n-th state and action share out the interval from n to n + 1.
        rows = pomdp.state * pomdp.actions + pomdp.action
        self._thresholds = pomdp.chance.cumsum()
        self._bounds = rows.searchsorted(np.arange(pomdp.states * pomdp.actions + 1))

    def begin(self, copies: Ints) -> Floats:
        draws = self.streams.uniform(1, copies)[:, 0]
        self._states[copies] = drawn(self.pomdp.starts[-1:], draws)
        self._seen[copies] = self.pomdp.observations
        return self._seen[copies, None].astype(float)

    def advance(self, control: Array) -> Advance:
        pomdp, draws = self.pomdp, self.streams.uniform(2)
        row = self._states * pomdp.actions + control
        move = self._thresholds.searchsorted(row + draws[:, 0], "right")
        move = move.clip(self._bounds[row], self._bounds[row + 1] - 1)  # against rounding
        self._states, self._actions = pomdp.next_state[move], control
        self._seen = drawn(pomdp.sights[control, self._states], draws[:, 1])
        self._rewards = rewards = pomdp.paid(move, self._seen)
        return Advance(self._seen[:, None].astype(float), rewards, rewards, np.zeros_like(move))

    def model(self) -> Data:
        return {**self.pomdp.fully_observed().to_message(), "pomdp": self.pomdp.to_message()}

    def facts(self) -> Data:
        return {
            "states": self.pomdp.states,
            "observations": self.pomdp.observations,
            "discount": self.pomdp.discount,
            "values": "cost" if self.in_costs else "reward",
        }

    def scenery(self) -> Data:
        return {"hidden_states": self.names["states"], "redrawing": self._redrawing()}

    def _redrawing(self) -> list[str]:
        """Return the actions after which the hidden state does not depend on the one before."""
        pomdp = self.pomdp
        _, arrival = np.unique(pomdp.action * pomdp.states + pomdp.next_state, return_inverse=True)
        mean = np.bincount(arrival, pomdp.chance)[arrival] / pomdp.states
        depends = set(pomdp.action[~np.isclose(pomdp.chance, mean)].tolist())
        return [name for n, name in enumerate(self.names["actions"]) if n not in depends]

    def look(self, copy: int) -> Data:
        if not self.lengths[copy]:
            return {"observed": NOTHING_YET}
        return {
            "action": self.names["actions"][self._actions[copy]],
            "observed": self._observations[self._seen[copy]],
            "reward": float(self._rewards[copy]),
        }


class PomdpLooks(PlainLooks):
    """Plain looks, in which a belief's columns carry the names of the hidden states."""

    def hidden_states(self) -> list[str]:
        return self.scenery["hidden_states"]

    def words(self, now: Snapshot) -> list[str]:
        redrawn = now.look.get("action") in self.scenery["redrawing"]
        return [*super().words(now), *(["The hidden state is drawn anew."] if redrawn else [])]
