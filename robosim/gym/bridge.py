"""A world in Gymnasium's terms, whether it is in this process or on a service."""

import weakref
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import checked
from robosim.client import protocol
from robosim.client.codec import plain
from robosim.client.connection import DEFAULT_TIMEOUT, Client, Rejected, RemoteWorld
from robosim.client.private import shared_service
from robosim.compiling import compiled
from robosim.cores import cores
from robosim.errors import BadInput, Failure, unknown
from robosim.service.admission import Limits, Offer, Order
from robosim.service.hosting import REQUESTS, Host
from robosim.world.loader import load_scene
from robosim.world.overlay import tables_of
from robosim.world.world import FAR_APART, RUNNING, build_world

RENDER_MODES = ["rgb_array"]
CLOCKLESS_FPS = 4


class EnvBridge:
    """The part that the single and the vector environment share. Arrays have a row for each copy.

    docs/gymnasium.md describes the arguments. With `final`, a method tells of where the last step
    ended, and without it of where the next begins. The two differ when an episode has ended.
    """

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
        self._address, self._timeout, self._keys = address, timeout, keys
        self._opening: Data = {"scene": wanted, "copies": copies, "train": train}
        self._opening |= {"realtime": realtime, "endings": render_mode is not None}
        self._continuous = continuous
        self.reply: Data = {}  # the world's latest
        self._open()
        self.spec = spec = self.world.spec
        if continuous and not spec.command:
            self.close()
            raise BadInput(f"continuous: a {spec.kind} scene has only numbered actions")

        if copies % (robots := spec.details.get("robots", 1)):
            self.close()
            raise BadInput(
                f"{spec.scene} has {robots} robots in each arena, and each is one environment. Use "
                f"make_vec with a multiple of {robots} as num_envs, or PettingZoo's interface"
            )

        # Each copy's present episode: its seed, its number and its controls decide all the rest.
        self._seeds, self._episodes, self.lengths = (np.zeros(copies, np.int64) for _ in range(3))
        self._controls: deque[Array] = deque()  # back to the start of the longest episode
        self._control_type = np.dtype(float) if continuous else np.min_scalar_type(spec.actions)

        discrete = all(field.discrete for field in spec.observation)
        self._tabular = observation == "state" or (observation is None and discrete)
        bounds = [(field.low, field.high) for field in spec.observation for _ in range(field.size)]
        low, high = np.array(bounds, np.float32).T
        self._low, self._high = np.tile(low, copies), np.tile(high, copies)
        self.observation_space: spaces.Space = (
            spaces.Discrete(spec.states) if self._tabular else spaces.Box(low, high)
        )
        self._command_bounds = np.array([(field.low, field.high) for field in spec.command]).T
        self.action_space: spaces.Space = (
            spaces.Box(-1, 1, (len(spec.command),)) if continuous else spaces.Discrete(spec.actions)
        )
        self.metadata = {"render_fps": 1 / spec.dt if spec.dt else CLOCKLESS_FPS}
        # By the outcome's number. An episode that ends while running has met max_episode_steps.
        self.outcomes = np.array(["time-out", *spec.outcomes[1:]], object)
        self.successes = np.array([False, *(name in spec.successes for name in spec.outcomes[1:])])

    def reset(self, seed: int) -> None:
        self.reply = self.world.ask("reset", seed=seed)
        self._seeds[:], self._episodes[:], self.lengths[:] = seed, range(self.spec.copies), 0

    def reseed(self, seeds: dict[int, int]) -> None:
        """Start some copies afresh, each from its own seed. The last step's results stay."""
        self.reply |= self.world.ask("reset", seeds=[*map(seeds.get, range(self.spec.copies))])
        for copy, seed in seeds.items():
            self._seeds[copy], self._episodes[copy], self.lengths[copy] = seed, 0, 0

    def step(self, actions: Array, hold: tuple[int, ...] = ()) -> Data:
        """Return the reply. A command from −1 to 1 spans the scene's whole range."""
        if self._continuous:
            low, high = self._command_bounds
            shares = actions.astype(float).reshape(self.spec.copies, -1)
            control = (low + high + shares * (high - low)) / 2
        else:
            control = actions.ravel()
        reply = self._send(control, hold)
        longest = _count_step(reply["outcome"], reply["length"], self.lengths, self._episodes)
        self._controls.append(control.astype(self._control_type))
        while len(self._controls) > longest:
            self._controls.popleft()
        return reply

    def observation(self, final: bool = False, copies: Ints | None = None) -> Array:
        if self._tabular:
            states = self.reply["final_state" if final else "state"]
            return states.copy() if copies is None else states[copies]
        exact = self.reply["final_observation" if final else "observation"]
        rows = (exact if copies is None else exact.take(copies, axis=0)).astype(np.float32, "C")
        _clip(rows, self._low, self._high)
        return rows

    def info(self, final: bool = False) -> dict[str, Array]:
        reply = self.reply
        info = {"state": reply["final_state" if final else "state"].copy()}
        if "allowed" in reply:
            info["action_mask"] = self.masks(final).view(np.int8)
        if final and "duration" in reply:
            info["duration"] = reply["duration"].copy()
        if final and "missed" in reply:
            info |= {key: np.array([reply[key]]) for key in ("missed", "overruns")}
        return info

    def masks(self, final: bool = False) -> Flags:
        if "allowed" in self.reply:
            return self.reply["final_allowed" if final else "allowed"].copy()
        return np.ones((self.spec.copies, self.spec.actions), bool)

    def picture(self, copy: int, final: bool) -> Any:
        return self.world.ask("render", copy=copy, final=final)["image"].copy()

    def close(self) -> None:
        self._resources.close()

    def __getstate__(self) -> Data:
        """A pickle or a deep copy opens a world of its own, and replays the episodes so far."""
        if self._opening["realtime"] and self.reply:
            raise BadInput("a real-time environment can be copied only before its first reset")
        return {
            key: value for key, value in vars(self).items() if key not in ("world", "_resources")
        }

    def __setstate__(self, state: Data) -> None:
        vars(self).update(state)
        self._open()

    def _open(self) -> None:
        with ExitStack() as resources:
            self.world = self._new_world(resources)
            if self.reply:
                self._replay()
            self._resources = resources.pop_all()

    def _new_world(self, resources: ExitStack) -> "RemoteWorld | LocalWorld":
        """With no address, only a clock or a batch that is worth several cores needs a service."""
        if self._address:
            client = Client(self._address, self._timeout, self._keys)
            return resources.enter_context(client).open(**self._opening)
        order = _order_of(self._opening)
        if order.request.realtime or len(order.parts) > 1:
            service = resources.enter_context(shared_service())
            client = Client(service.address, max(self._timeout, 60))
            return resources.enter_context(client).open(**self._opening)
        world = LocalWorld(order)
        resources.callback(world.close)
        return world

    def _replay(self) -> None:
        """Play the episodes so far in a new world. Each copy is held until its turn to start."""
        latest, seeds, episodes = self.reply, self._seeds.tolist(), self._episodes.tolist()
        self.reply = self.world.ask("reset", seeds=seeds, episodes=episodes)
        for step, control in enumerate(self._controls):
            waiting = self.lengths < len(self._controls) - step
            self._send(control, tuple(waiting.nonzero()[0].tolist()))
        if not np.allclose(self.reply["observation"], latest["observation"]):
            raise Failure("the environment cannot be copied: its episode does not repeat")
        self.reply = latest

    def _send(self, control: Array, hold: tuple[int, ...]) -> Data:
        if self._continuous:
            self.reply = self.world.step(command=control, hold=hold)
        elif "allowed" in self.reply and self.spec.details.get("strict_mask"):
            self.reply = self.world.step(_legal(control, self.reply["allowed"]), hold=hold)
        else:
            self.reply = self.world.step(control, hold=hold)
        return self.reply


class LocalWorld:
    """Hands requests straight to a host in this process, where `RemoteWorld` would send them."""

    def __init__(self, order: Order) -> None:
        world = build_world(order.scene, order.request.copies, order.request.train)
        world.keeps_endings = order.request.endings
        self.spec, self.host = world.spec, Host(world)
        self.close = weakref.finalize(self, world.close)

    def ask(self, op: str, **fields: Any) -> Data:
        request = checked({"op": op, "world": "local", **fields}, REQUESTS)  # type: ignore[arg-type, var-annotated]
        return self.host.answer(request)

    def step(self, action: Any = None, *, command: Any = None, hold: tuple[int, ...] = ()) -> Data:
        return self.host.answer(protocol.Step(action, command, hold, world="local"))


def _order_of(opening: Data) -> Order:
    """Check what is to be opened, as a service would."""
    try:
        order = Offer(admits_all=True).order(checked(plain(opening), protocol.Open), cores())
        Limits().require_room(order.megabytes, [])
    except protocol.Refusal as refusal:
        raise Rejected(refusal.code, str(refusal)) from None
    return order


def _legal(actions: Array, allowed: Flags) -> Array:
    """Gymnasium may send any action, so in a game an illegal move becomes the first legal one."""
    if len(actions) != len(allowed) or actions.dtype.kind not in "iuf":  # the world will say so
        return actions
    _replace_illegal(actions := actions.astype(float), allowed)
    return actions


@compiled(allocates=False)
def _replace_illegal(actions: Floats, allowed: Flags) -> None:
    for copy, action in enumerate(actions):
        if 0 <= action < allowed.shape[1] and action % 1 == 0 and not allowed[copy, int(action)]:
            actions[copy] = allowed[copy].argmax()


@compiled(allocates=False)
def _count_step(outcome: Ints, played: Ints, lengths: Ints, episodes: Ints) -> int:
    """Update each copy's episode and its length from a step's reply. Return the longest."""
    longest = 0
    for copy in range(len(outcome)):
        lengths[copy] = played[copy] if outcome[copy] == RUNNING else 0
        episodes[copy] += 0 if outcome[copy] == RUNNING else FAR_APART
        longest = max(longest, lengths[copy])
    return longest


@compiled(allocates=False)
def _clip(rows: Array, low: Array, high: Array) -> None:
    """Bring observations within their space, given the bounds of every number in a whole batch."""
    numbers = rows.reshape(-1)
    for index in range(len(numbers)):
        numbers[index] = min(max(numbers[index], low[index]), high[index])
