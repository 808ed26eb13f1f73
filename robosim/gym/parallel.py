"""One arena of a crowd, through PettingZoo's parallel interface. It needs `robosim[pettingzoo]`."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from pettingzoo import ParallelEnv

from robosim.arrays import Data
from robosim.errors import BadInput, unknown
from robosim.gym.bridge import RENDER_MODES, EnvBridge
from robosim.world.loader import load_scene
from robosim.world.overlay import tables_of
from robosim.world.schemas import for_training


class SceneParallelEnv(ParallelEnv):
    """Each robot is an agent, which lives for `max_cycles` steps and makes trip after trip.

    PettingZoo revives no agent, so the end of a trip terminates nothing. That step's info has the
    trip's `outcome`, `is_success` and `final_obs`, and its observation begins the next trip.
    The other options are those of the Gymnasium environments.
    """

    def __init__(
        self,
        scene: str | Path = "crowd",
        max_cycles: int = 1000,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if max_cycles < 1:
            raise BadInput(f"max_cycles: expected 1 or more, not {max_cycles}")
        loaded = load_scene(scene, tables_of(options.get("settings")))
        robots = (for_training(loaded) if options.get("train") else loaded).copies_together
        self.bridge = bridge = EnvBridge(robots, scene, render_mode=render_mode, **options)
        self.metadata = {"name": loaded.name, "render_modes": RENDER_MODES} | bridge.metadata
        self.max_cycles, self.render_mode = max_cycles, render_mode
        self.possible_agents = names = [f"robot_{number}" for number in range(robots)]
        self.observation_spaces = {name: deepcopy(bridge.observation_space) for name in names}
        self.action_spaces = {name: deepcopy(bridge.action_space) for name in names}
        self.agents: list[str] = []
        self._cycles, self._rng = 0, np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Data | None = None) -> tuple[Data, Data]:
        if seed is not None:
            self._rng = seeding.np_random(seed)[0]
        self.bridge.reset(int(self._rng.integers(2**63)))
        self.agents, self._cycles = list(self.possible_agents), 0
        return self._by_agent(self.bridge.observation()), self._infos()

    def step(self, actions: Data) -> tuple[Data, Data, Data, Data, Data]:
        bridge, agents = self.bridge, self.agents
        if not agents:
            raise BadInput("no agent is alive; call reset")
        if strays := [name for name in actions if name not in agents]:
            raise unknown("agent", str(strays[0]), agents)
        if missing := [name for name in agents if name not in actions]:
            raise BadInput(f"actions: there is none for {missing[0]}")
        reply = bridge.step(np.array([actions[name] for name in agents]))
        infos, ended = self._infos(), np.flatnonzero(reply["outcome"])
        for robot, final in zip(ended, bridge.observation(final=True, copies=ended), strict=True):
            outcome = reply["outcome"][robot]
            infos[agents[robot]] |= {
                "outcome": bridge.outcomes[outcome],
                "is_success": bridge.successes.item(outcome),
                "final_obs": final,
            }
        self._cycles += 1
        if over := self._cycles >= self.max_cycles:
            self.agents = []
        observations, rewards = bridge.observation(), reply["reward"].tolist()
        flags = dict.fromkeys(agents, False), dict.fromkeys(agents, over)
        return self._by_agent(observations), self._by_agent(rewards), *flags, infos

    def render(self) -> Any:
        return self.bridge.picture(0, final=False) if self.render_mode else None

    def close(self) -> None:
        self.bridge.close()

    def _by_agent(self, rows: Any) -> Data:
        return dict(zip(self.possible_agents, rows, strict=True))

    def _infos(self) -> Data:
        info, robots = self.bridge.info(), range(len(self.possible_agents))
        if isinstance(self.bridge.action_space, spaces.Box):  # it would be sampled with the mask
            info.pop("action_mask", None)
        return self._by_agent({key: rows[robot] for key, rows in info.items()} for robot in robots)
