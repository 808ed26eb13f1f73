"""Drives a world, and remembers enough to bring another to the same point."""

from collections import deque

import numpy as np

from robosim.arrays import Array, Data, Flags
from robosim.client.connection import RemoteWorld
from robosim.errors import Failure

STRIDE = 2**32  # between the numbers of one copy's episodes


class Episodes:
    """Each copy's present episode: its seed, its number and its controls decide all the rest."""

    def __init__(self, copies: int, continuous: bool) -> None:
        self.reply: Data = {}  # the world's latest
        self.lengths = np.zeros(copies, np.int64)
        self._seeds, self._numbers = np.zeros((2, copies), np.int64)
        self._controls: deque[Array] = deque()  # back to the start of the longest episode
        self._continuous = continuous

    def reset(self, world: RemoteWorld, seed: int) -> None:
        self.reply = world.reset(seed)
        self._seeds[:], self._numbers[:], self.lengths[:] = seed, range(len(self.lengths)), 0

    def reseed(self, world: RemoteWorld, seeds: dict[int, int]) -> None:
        """Start some copies afresh, each from its own seed. The last step's results stay."""
        self.reply |= world.ask("reset", seeds=[seeds.get(it) for it in range(len(self.lengths))])
        for copy, seed in seeds.items():
            self._seeds[copy], self._numbers[copy], self.lengths[copy] = seed, 0, 0

    def step(self, world: RemoteWorld, control: Array, held: Flags | None = None) -> None:
        self._send(world, control, held)
        ended = self.reply["outcome"] != 0
        self.lengths = self.reply["length"] * ~ended
        self._numbers += STRIDE * ended
        self._controls.append(control.copy())
        for _ in range(len(self._controls) - self.lengths.max()):
            self._controls.popleft()

    def replay(self, world: RemoteWorld) -> None:
        """Play the episodes so far in a new world. Each copy is held until its turn to start."""
        if not (latest := self.reply):
            return
        self.reply = world.ask("reset", seeds=self._seeds.tolist(), episodes=self._numbers.tolist())
        for left, control in zip(range(len(self._controls), 0, -1), self._controls, strict=True):
            self._send(world, control, self.lengths < left)
        if not np.allclose(self.reply["observation"], latest["observation"]):
            raise Failure("the environment cannot be copied: its episode does not repeat")
        self.reply = latest

    def _send(self, world: RemoteWorld, control: Array, held: Flags | None) -> None:
        more: Data = {"hold": held.nonzero()[0].tolist()} if held is not None and held.any() else {}
        if self._continuous:
            self.reply = world.step(command=control, **more)
        else:
            self.reply = world.step(self._legal(world, control), **more)

    def _legal(self, world: RemoteWorld, actions: Array) -> Array:
        """Gymnasium may send any action, so in a game an illegal move becomes the first legal."""
        spec = world.spec
        if (
            not spec.details.get("strict_mask")
            or "allowed" not in self.reply
            or actions.shape != (spec.copies,)
        ):
            return actions
        allowed = self.reply["allowed"]
        illegal = ((actions[:, None] == np.arange(spec.actions)) & ~allowed).any(axis=1)
        return np.where(illegal, allowed.argmax(axis=1), actions)
