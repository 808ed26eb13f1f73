"""Our scenes as Gymnasium environments, registered as robosim/Arena-v2 and so on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from robosim.arrays import Array, Data, Flags, Ints
from robosim.errors import BadInput, unknown
from robosim.gym.bridge import CLOCKLESS_FPS, RENDER_MODES, EnvBridge

__all__ = ["SceneEnv", "SceneVectorEnv"]

MODES = {name: mode for mode in AutoresetMode for name in (mode, mode.name, mode.value)}
_NOBODY = np.zeros(0, np.int64)


class SceneEnv(gymnasium.Env):
    """One copy of a scene, which is given by its name or its file."""

    metadata: Data = {"render_modes": RENDER_MODES, "render_fps": CLOCKLESS_FPS}

    def __init__(self, scene: str | Path, render_mode: str | None = None, **options: Any) -> None:
        self.bridge = bridge = EnvBridge(1, scene, render_mode=render_mode, **options)
        self.observation_space, self.action_space = bridge.observation_space, bridge.action_space
        self.render_mode, self.metadata = render_mode, self.metadata | bridge.metadata
        self._ended = False  # in the last step, so the world has begun the next episode by itself

    def reset(self, *, seed: int | None = None, options: Data | None = None) -> tuple[Any, Data]:
        super().reset(seed=seed)
        if seed is not None or not self._ended:
            self.bridge.reset(_seed_from(self.np_random))
        self._ended = False
        return self.bridge.observation()[0], _first(self.bridge.info())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Data]:
        bridge = self.bridge
        reply = bridge.step(np.asarray(action))
        terminated, truncated = reply["terminated"].item(), reply["truncated"].item()
        self._ended = terminated or truncated
        info = _first(bridge.info(final=True))
        if self._ended:
            outcome = reply["outcome"].item()
            info["outcome"] = bridge.outcomes[outcome]
            info["is_success"] = bridge.successes.item(outcome)
        reward = float(reply["reward"].item())
        return bridge.observation(final=True)[0], reward, terminated, truncated, info

    def action_masks(self) -> Flags:
        """Return which actions to choose from, as masking learners ask."""
        return self.bridge.masks(final=self._ended)[0]

    def render(self) -> Any:
        return self.bridge.picture(0, final=self._ended) if self.render_mode else None

    def close(self) -> None:
        self.bridge.close()


class SceneVectorEnv(VectorEnv):
    """Many copies of a scene, stepped as one world.

    The world restarts a copy in the step that ends its episode, as `SAME_STEP` asks. In the other
    two autoreset modes that copy waits: it shows its ending, and keeps its new start for later.

    With a list of seeds, each copy plays what a single environment would with its own. One number
    seeds the whole batch, so that seeds 0 and 1 share no episodes.
    """

    metadata: Data = {"render_modes": RENDER_MODES, "autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self,
        scene: str | Path,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        if autoreset_mode not in MODES:
            raise unknown("autoreset_mode", str(autoreset_mode), AutoresetMode.__members__)
        self.bridge = bridge = EnvBridge(num_envs, scene, render_mode=render_mode, **options)
        if "robots" in bridge.spec.details and MODES[autoreset_mode] != AutoresetMode.SAME_STEP:
            bridge.close()
            raise BadInput("autoreset_mode: a crowd's robots cannot wait, so it must be SameStep")
        self.num_envs, self.render_mode = num_envs, render_mode
        self.autoreset_mode = MODES[autoreset_mode]
        self.metadata = self.metadata | bridge.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = bridge.observation_space
        self.single_action_space = bridge.action_space
        self.observation_space = batch_space(bridge.observation_space, num_envs)
        self.action_space = batch_space(bridge.action_space, num_envs)
        self.max_episode_steps = None if max_episode_steps == -1 else max_episode_steps
        limit = bridge.spec.step_limit
        if self.max_episode_steps is not None and not 1 <= self.max_episode_steps <= limit:
            bridge.close()
            raise BadInput(
                f"max_episode_steps: give 1 to {limit}, the scene's own limit. For longer "
                "episodes, raise its time_limit or step_limit with settings="
            )
        self._everyone = np.ones(num_envs, bool)
        self._ended = np.zeros(num_envs, bool)  # in the last step, and not reset since
        self._waiting = _NOBODY  # those of them that still show their endings
        self._generators: dict[int, np.random.Generator] = {}  # of copies with their own seeds

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Data | None = None
    ) -> tuple[Array, Data]:
        mask = (options or {}).get("reset_mask")
        chosen = self._everyone if mask is None else np.array(mask)
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise BadInput(f"reset_mask: give {self.num_envs} flags, one for each copy")
        if mask is None and (isinstance(seed, int) or (seed is None and not self._generators)):
            super().reset(seed=seed)
            self._generators.clear()
            self.bridge.reset(_seed_from(self.np_random))
        else:
            self._reset_each(chosen, seed)
        self._ended &= ~chosen
        self._waiting = self._waiting[~chosen[self._waiting]]
        return self._observation(), _with_masks(self.bridge.info(), chosen)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Data]:
        bridge, waiting = self.bridge, self._waiting.tolist()
        if waiting and self.autoreset_mode == AutoresetMode.DISABLED:
            raise BadInput(f"copy {waiting[0]} has ended; reset it, with options['reset_mask']")
        if len(waiting) == self.num_envs:  # a step would start a real-time world's clock
            self._ended, terminated, truncated = np.zeros((3, self.num_envs), bool)
            self._waiting = _NOBODY
            info = _with_masks(bridge.info(), self._everyone)
            return bridge.observation(), np.zeros(self.num_envs), terminated, truncated, info
        reply = bridge.step(np.asarray(actions), hold=tuple(waiting))
        terminated, truncated = reply["terminated"].copy(), reply["truncated"].copy()
        if self.max_episode_steps:
            truncated |= reply["length"] >= self.max_episode_steps
            self._restart(bridge.lengths >= self.max_episode_steps)
        self._ended = terminated | truncated
        ended = self._ended.nonzero()[0]
        self._waiting = _NOBODY if self.autoreset_mode == AutoresetMode.SAME_STEP else ended
        return self._observation(), reply["reward"].copy(), terminated, truncated, self._info(ended)

    def action_masks(self) -> Flags:
        masks = self.bridge.masks()
        if len(waiting := self._waiting):
            masks[waiting] = self.bridge.masks(final=True)[waiting]
        return masks

    def render(self) -> tuple[Any, ...] | None:
        if not self.render_mode:
            return None
        return tuple(map(self.bridge.picture, range(self.num_envs), self._ended.tolist()))

    def close_extras(self, **_: Any) -> None:
        self.bridge.close()

    def _observation(self) -> Array:
        observation, waiting = self.bridge.observation(), self._waiting
        if len(waiting):
            observation[waiting] = self.bridge.observation(final=True, copies=waiting)
        return observation

    def _info(self, ended: Ints) -> Data:
        """Return a step's info as Gymnasium's `_add_info` would, but for all copies at once."""
        bridge, same_step = self.bridge, self.autoreset_mode == AutoresetMode.SAME_STEP
        final = bridge.info(final=True)
        info = _with_masks(final | bridge.info() if same_step else final, self._everyone)
        if not len(ended):
            return info
        outcome = bridge.reply["outcome"][ended]
        endings = {"outcome": bridge.outcomes[outcome], "is_success": bridge.successes[outcome]}
        if not same_step:
            return info | self._sparse(endings, ended)
        endings |= {key: rows[ended] for key, rows in final.items()}
        info["final_info"], info["_final_info"] = self._sparse(endings, ended), self._ended.copy()
        last = np.fromiter(bridge.observation(final=True, copies=ended), object, len(ended))
        return info | self._sparse({"final_obs": last}, ended)

    def _sparse(self, entries: dict[str, Array], ended: Ints) -> Data:
        """Spread the ended copies' rows over the whole batch. The others get None or 0."""
        info = {}
        for key, rows in entries.items():
            blank = np.empty if rows.dtype.hasobject else np.zeros
            info[key] = column = blank((self.num_envs, *rows.shape[1:]), rows.dtype)
            column[ended] = rows
            info[f"_{key}"] = self._ended.copy()
        return info

    def _reset_each(self, chosen: Flags, seed: int | Sequence[int | None] | None) -> None:
        """Reset the chosen copies as so many single environments."""
        seeds: Any = range(seed, seed + self.num_envs) if isinstance(seed, int) else seed
        seeds = [None] * self.num_envs if seeds is None else seeds
        if np.shape(seeds) != (self.num_envs,):
            raise BadInput(f"seed: give an int, or a list of {self.num_envs}, one for each copy")
        due = chosen.copy()
        due[self._waiting] = False  # they have their new starts already
        for copy, own_seed in enumerate(np.array(seeds, object).tolist()):
            if chosen[copy] and own_seed is not None:
                self._generators[copy], due[copy] = seeding.np_random(own_seed)[0], True
        self._restart(due)

    def _restart(self, chosen: Flags) -> None:
        if copies := chosen.nonzero()[0].tolist():
            generators = {copy: self._generators.get(copy, self.np_random) for copy in copies}
            self.bridge.reseed({copy: _seed_from(rng) for copy, rng in generators.items()})


def _seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _first(info: dict[str, Array]) -> Data:
    return {key: rows[0] if rows.ndim > 1 else rows.item() for key, rows in info.items()}


def _with_masks(info: Data, copies: Flags) -> Data:
    """Pair each entry with a mask of the copies that have it, as Gymnasium does."""
    return info | {f"_{key}": copies.copy() for key in info}
