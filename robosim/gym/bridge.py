"""A world in Gymnasium's terms. The single and the vector environment are both made of this."""

import os
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from robosim.arrays import Array, Data, Flags
from robosim.errors import BadInput, unknown
from robosim.scene.load import load_scene
from robosim.service.client import DEFAULT_TIMEOUT, Client
from robosim.service.private import PrivateService

RENDER_MODES = ["rgb_array"]
CLOCKLESS_FPS = 4

# A process's environments share one private service, which ends with the last of them.
_services: weakref.WeakValueDictionary[int, "_Shared"] = weakref.WeakValueDictionary()


class _Shared:
    def __init__(self) -> None:
        self.service = PrivateService()
        weakref.finalize(self, self.service.close)


class Bridge:
    """Arrays here have a row for each copy. docs/gymnasium.md describes the arguments."""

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
        settings: Data | None = None,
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
        wanted = str(scene) if by_name else load_scene(scene, settings)
        with ExitStack() as stack:
            self._shared = None if address else _shared_service()
            client = stack.enter_context(
                Client(self._shared.service.address, max(timeout, 60))
                if self._shared
                else Client(str(address), timeout, keys)
            )
            self.world = client.open(wanted, copies, train, realtime=realtime)
            self.spec = spec = self.world.spec
            if continuous and not spec.command:
                raise BadInput(f"continuous: a {spec.kind} scene has only numbered actions")
            self._close = stack.pop_all().close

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
        self.reply: Data = {}

    def reset(self, rng: np.random.Generator) -> None:
        self.reply = self.world.reset(int(rng.integers(2**63)))

    def step(self, actions: ArrayLike) -> Data:
        """Return the reply. A command from −1 to 1 spans the scene's whole range."""
        if self._continuous:
            low, high = self._commands
            shares = np.asarray(actions, float).reshape(self.spec.copies, -1)
            self.reply = self.world.step(command=(low + high + shares * (high - low)) / 2)
        else:
            self.reply = self.world.step(self._legal(np.asarray(actions)))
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
        outcome = self.spec.outcomes[self.reply["outcome"][copy]]
        return {"outcome": outcome, "is_success": outcome in self.spec.successes}

    def masks(self) -> Flags:
        shape = (self.spec.copies, self.spec.actions)
        return np.array(self.reply["allowed"]) if "allowed" in self.reply else np.ones(shape, bool)

    def picture(self, copy: int) -> Any:
        return self.world.render(copy).copy()

    def close(self) -> None:
        self._close()
        self._shared = None

    def _legal(self, actions: Array) -> Array:
        """Gymnasium may send any action, so in a game an illegal move becomes the first legal."""
        if self.spec.dt or "allowed" not in self.reply or actions.shape != (self.spec.copies,):
            return actions
        allowed = self.reply["allowed"]
        illegal = ((actions[:, None] == np.arange(self.spec.actions)) & ~allowed).any(axis=1)
        return np.where(illegal, allowed.argmax(axis=1), actions)


def _shared_service() -> _Shared:
    shared = _services.get(os.getpid())
    if shared is None or shared.service.process.poll() is not None:
        shared = _services[os.getpid()] = _Shared()
    return shared
