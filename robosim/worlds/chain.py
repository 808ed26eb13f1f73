"""A chain of states. Under random actions it is the textbook's random walk."""

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Floats, Ints
from robosim.scene.chain import ChainScene
from robosim.worlds.world import FALL, GOAL, Advance, Traits, World

MOST_STATES_SHOWN = 31


class ChainWorld(World):
    """Stepping off the right end is the goal, and off the left a fall."""

    def __init__(self, scene: ChainScene, test: ChainScene, copies: int) -> None:
        traits = Traits(
            observation=(Field("position", "", 0, scene.states - 1, discrete=True),),
            action_names=("left", "right"),
            step_limit=scene.step_limit,
            details={"discount": scene.discount},
        )
        super().__init__(scene, copies, traits)
        self.scene, self.test = scene, test
        self.start = scene.states // 2 if scene.start is None else scene.start
        self.positions = np.zeros(copies, np.int64)  # −1 and `states` are the endings

    def begin(self, copies: Ints) -> Floats:
        self.positions[copies] = self.start
        return np.full((len(copies), 1), float(self.start))

    def advance(self, control: Array) -> Advance:
        move, last = 2 * control - 1, self.scene.states - 1
        if self.scene.slip:
            move = np.where(self.streams.uniform(1)[:, 0] < self.scene.slip, -move, move)
        self.positions += move
        left, right = self.positions < 0, self.positions > last
        return Advance(
            self.positions.clip(0, last)[:, None].astype(float),
            _pay(self.scene, left, right),
            _pay(self.test, left, right),
            FALL * left + GOAL * right,
        )

    def model(self) -> Data:
        states, slip = self.scene.states, self.scene.slip
        chances = np.array([[1 - slip, slip], [slip, 1 - slip]])  # by action and move
        reached = np.arange(states)[:, None] + [-1, 1]
        left, right = reached < 0, reached >= states
        state, action, move = np.nonzero(~(left | right)[:, None, :] & (chances > 0))
        return {
            "state": state,
            "action": action,
            "next_state": reached[state, move],
            "chance": chances[action, move],
            "rewards": _pay(self.scene, left, right) @ chances.T,
            "start": (np.arange(states) == self.start).astype(float),
            "discount": self.scene.discount,
        }

    def look(self, copy: int) -> Data:
        position, states = int(self.positions[copy]), self.scene.states
        if states > MOST_STATES_SHOWN:
            return {"position": position}
        marks = ["O" if at == position else "." for at in range(-1, states + 1)]
        return {"position": position, "chain": f"{marks[0]}[ {' '.join(marks[1:-1])} ]{marks[-1]}"}


def _pay(scene: ChainScene, left: Array, right: Array) -> Floats:
    return scene.reward.step + scene.reward.left * left + scene.reward.right * right
