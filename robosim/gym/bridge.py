"""A world in Gymnasium's terms. The single and the vector environment are both made of this."""

import os
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from robosim.arrays import Array, Data, Flags
from robosim.client.connection import DEFAULT_TIMEOUT, Client, RemoteWorld
from robosim.client.private import PrivateService
from robosim.errors import BadInput, unknown
from robosim.gym.episodes import Episodes
from robosim.world.loader import load_scene
from robosim.world.overlay import tables_of

RENDER_MODES = ["rgb_array"]
CLOCKLESS_FPS = 4
_CONNECTION = ("world", "_shared", "_close")  # what a copy cannot share

# A process's environments share one private service, which ends with the last of them.
_services: weakref.WeakValueDictionary[int, "_Shared"] = weakref.WeakValueDictionary()


class _Shared:
    def __init__(self) -> None:
        self.service = PrivateService()
        weakref.finalize(self, self.service.close)


class Bridge:
    """Arrays here have a row for each copy. docs/gymnasium.md describes the arguments."""

    world: RemoteWorld
    _shared: _Shared | None
    _close: Callable[[], None]

    def __init__(
        self,
        copies: int,
        scene: str | Path,
        *,
        address: str | None = None,
        keys: str | Path | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        observation: Literal["floats", "state"] | None = None,
        continuous: bool = False,
        settings: Data | list[str] | None = None,
        train: bool = False,
        realtime: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if observation not in (None, "floats", "state"):
            raise unknown("observation", str(observation), ("floats", "state"))
        if render_mode not in (None, *RENDER_MODES):
            raise unknown("render_mode", str(render_mode), RENDER_MODES)
        if keys and not address:
            raise BadInput("keys are for a service elsewhere; add address=")
        # A bare name is looked up by the service, whose operator may have scenes of their own.
        by_name = isinstance(scene, str) and not (settings or Path(scene).suffix)
        wanted = str(scene) if by_name else load_scene(scene, tables_of(settings))
        self._service = address, timeout, keys
        self._opening: Data = {"scene": wanted, "copies": copies, "train": train}
        self._opening |= {"realtime": realtime} | ({"endings": True} if render_mode else {})
        self.episodes = Episodes(copies, continuous)
        self._open()
        self.spec = spec = self.world.spec
        if continuous and not spec.command:
            self.close()
            raise BadInput(f"continuous: a {spec.kind} scene has only numbered actions")

        whole = all(field.discrete for field in spec.observation)
        self._table = observation == "state" or (observation is None and whole)
        bounds = [(it.low, it.high) for it in spec.observation for _ in range(it.size)]
        self._low, self._high = np.array(bounds, np.float32).T
        self.observation_space: spaces.Space = (
            spaces.Discrete(spec.states) if self._table else spaces.Box(self._low, self._high)
        )
        self._commands = np.array([(it.low, it.high) for it in spec.command]).T
        self._continuous = continuous
        self.action_space: spaces.Space = (
            spaces.Box(-1, 1, (len(spec.command),)) if continuous else spaces.Discrete(spec.actions)
        )
        self.metadata = {"render_fps": 1 / spec.dt if spec.dt else CLOCKLESS_FPS}

    def __getstate__(self) -> Data:
        """A pickle or a deep copy opens a world of its own, and replays the episodes so far."""
        if self._opening["realtime"] and self.reply:
            raise BadInput("a real-time environment can be copied only before its first reset")
        return {key: it for key, it in vars(self).items() if key not in _CONNECTION}

    def __setstate__(self, state: Data) -> None:
        vars(self).update(state)
        self._open()

    @property
    def reply(self) -> Data:
        return self.episodes.reply

    def reset(self, rng: np.random.Generator) -> None:
        self.episodes.reset(self.world, seed_from(rng))

    def step(self, actions: ArrayLike, held: Flags | None = None) -> Data:
        """Return the reply. A command from −1 to 1 spans the scene's whole range."""
        control = np.asarray(actions)
        if self._continuous:
            low, high = self._commands
            shares = control.astype(float).reshape(self.spec.copies, -1)
            control = (low + high + shares * (high - low)) / 2
        else:
            control = control.ravel()
        self.episodes.step(self.world, control, held)
        return self.reply

    def observation(self, prefix: Literal["", "final_"] = "") -> Array:
        if self._table:
            return self.reply[f"{prefix}state"].copy()
        return self.reply[f"{prefix}observation"].astype(np.float32).clip(self._low, self._high)

    def info(self, prefix: Literal["", "final_"] = "") -> dict[str, Array]:
        info = {"state": self.reply[f"{prefix}state"].copy()}
        if "allowed" in self.reply:
            info["action_mask"] = self.reply[f"{prefix}allowed"].astype(np.int8)
        for key in ("missed", "overruns") if prefix and "missed" in self.reply else ():
            info[key] = np.array([self.reply[key]])
        return info

    def ending(self, copy: int) -> Data:
        if not (number := self.reply["outcome"][copy]):  # max_episode_steps cut it short
            return {"outcome": "time-out", "is_success": False}
        outcome = self.spec.outcomes[number]
        return {"outcome": outcome, "is_success": outcome in self.spec.successes}

    def masks(self, prefix: Literal["", "final_"] = "") -> Flags:
        if "allowed" in self.reply:
            return self.reply[f"{prefix}allowed"].copy()
        return np.ones((self.spec.copies, self.spec.actions), bool)

    def picture(self, copy: int, final: bool) -> Any:
        return self.world.render(copy, final=final).copy()

    def close(self) -> None:
        self._close()
        self._shared = None

    def _open(self) -> None:
        address, timeout, keys = self._service
        with ExitStack() as stack:
            self._shared = None if address else _shared_service()
            client = stack.enter_context(
                Client(self._shared.service.address, max(timeout, 60))
                if self._shared
                else Client(str(address), timeout, keys)
            )
            self.world = client.open(**self._opening)
            self.episodes.replay(self.world)
            self._close = stack.pop_all().close


def seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _shared_service() -> _Shared:
    shared = _services.get(os.getpid())
    if shared is None or shared.service.process.poll() is not None:
        shared = _services[os.getpid()] = _Shared()
    return shared
