"""A run at a game: against a person, or in a match against another program.

The world is in self-play, so the two players take turns in it. A kind's `game` is a module that has

- SIDES in their order of play, the keys for SELF_PLAY, and the VERB for making a move;
- `moves(observation)`, which names each legal action, and `understood(observation, text)`;
- `drawn(look)` for a terminal, and `rolled(look)` for what chance has dealt the player to move;
- `opponents(rng)`, which are programs to play a match against;
- perhaps `clicked(text, x, y)` and `sketched(look, text)`, by which a move is made on the page;
- perhaps LEGAL moves by state, and `every_game(q, first)`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from robosim.arrays import Data, Flags, Floats, Ints
from robosim.client.connection import Client, RemoteWorld
from robosim.errors import BadInput
from robosim.learning.controller import Context
from robosim.runs.folder import StoredRun
from robosim.spec import Afterstates
from robosim.training.functions import Observer, open_world
from robosim.world.kind import kind_named, kinds
from robosim.world.schemas import changed


def rules_of(run: StoredRun) -> Any:
    if (rules := kind_named(run.plan.scene.kind).game) is None:
        games = " or ".join(name for name, kind in kinds().items() if kind.game)
        raise BadInput(
            f"{run.folder} learned {run.plan.scene.name}, which is no game; first run: "
            f"robosim train {games}"
        )
    return rules


def open_game(client: Client, run: StoredRun, copies: int = 1, **keys: str) -> RemoteWorld:
    scene = changed(run.plan.scene, rules_of(run).SELF_PLAY | keys)
    return open_world(client, scene, run.plan.functions, copies)


class RunPlayer:
    """A run's policy, which chooses an action for each copy from a world's reply."""

    def __init__(self, run: StoredRun, world: RemoteWorld, seed: int) -> None:
        agent, learners = run.agent(), np.zeros(world.spec.copies, np.int64)
        rng = np.random.default_rng(seed)
        self.controller = run.plan.controller(Context(agent, world, learners, rng, False))
        self._observer = Observer(world.spec, agent.functions)
        self._anything = np.ones((world.spec.copies, world.spec.actions), bool)

    def __call__(self, reply: Data) -> Ints:
        allowed = reply.get("allowed", self._anything)
        view = self._observer(reply["observation"], reply["state"], allowed)
        if "afterstates" in reply:
            view = view._replace(afterstates=Afterstates(**reply["afterstates"]))
        return np.array(self.controller.act(view))


class Game:
    """Games between a person and a run. Whoever holds it asks the person, and calls `move`."""

    def __init__(self, run: StoredRun, world: RemoteWorld, side: str, seed: int) -> None:
        self.rules, self.world, self.side = rules_of(run), world, side
        self._player, self._seed, self._games = RunPlayer(run, world, seed), seed, 0
        self.begin()

    def begin(self) -> None:
        self.mover, self.points = self.rules.SIDES[0], None  # the person's, once it is over
        asked = {"afterstates": self._player.controller.reads_afterstates, "look": True}
        self._face(self.world.reset(self._seed, first=self._games, **asked))
        self._games += 1

    def _face(self, reply: Data) -> None:
        """Name the moves that are open now, and have a run that can do so value each of them."""
        self._reply, self.look, self.observation = reply, reply["look"], reply["observation"][0]
        self.moves: dict[int, str] = self.rules.moves(self.observation)
        self.values: dict[int, float] = {}  # from the best down
        if "afterstates" in reply:
            self._player(reply)
            noted = zip(self.moves, self._player.controller.notes().get("values", ()), strict=False)
            self.values = dict(sorted(noted, key=lambda pair: -pair[1]))

    def move(self, action: int | None = None) -> str:
        """Make the person's move, or else the run's. Say what it was, and what the run thinks."""
        mover, moves, values = self.mover, self.moves, self.values
        action = int(self._player(self._reply)[0]) if action is None else action
        reply = self.world.step([action], look=True)
        words = f"{mover} {self.rules.VERB} {moves[action]}{self.rules.rolled(self.look)}."
        if values:
            best = next(iter(values))
            words += f" The run values that at {values[action]:+.3f}"
            if values[best] > values[action]:
                words += f", and prefers {moves[best]} at {values[best]:+.3f}"
            words += "."
        if reply["outcome"][0]:
            self.points = round(reply["reward"][0]) * (1 if mover == self.side else -1)
        self.mover = next(side for side in self.rules.SIDES if side != mover)
        self._face(reply)
        return words

    @property
    def result(self) -> tuple[str, str]:
        """How the game has gone for the person: in a word, and in a sentence."""
        if not self.points:
            return ("unfinished", "Game abandoned.") if self.points is None else ("draw", "A draw.")
        stake = f" {abs(self.points)} points" if abs(self.points) > 1 else ""
        return ("win", f"You win{stake}.") if self.points > 0 else ("loss", f"You lose{stake}.")


def points_in_match(
    world: RemoteWorld,
    player: Callable[[Data], Ints],
    opponent: Callable[[Floats], Ints],
    games: int,
    on_end: Callable[[float], object] = lambda _: None,
    **reset: Any,
) -> Floats:
    """Play games 0 to `games` − 1 of a seed, and return the player's points in each.

    The player is given replies, and moves first in the even games. The opponent is given the
    observations of those copies in which it is to move. `on_end` hears the share that has ended.
    """
    copies = world.spec.copies
    reply, points = world.reset(stride=copies, **reset), np.full(games, np.nan)
    playing, moves_made = np.arange(copies), np.zeros(copies, np.int64)
    while (wanted := playing < games).any():
        theirs: Flags = wanted & ((playing + moves_made) % 2 == 1)
        actions = player(reply)
        if theirs.any():
            actions[theirs] = opponent(reply["observation"][theirs])
        reply = world.step(actions)
        ended = reply["outcome"] != 0
        points[playing[ended & wanted]] = (np.where(theirs, -1, 1) * reply["reward"])[
            ended & wanted
        ]
        playing, moves_made = playing + copies * ended, np.where(ended, 0, moves_made + 1)
        on_end(1 - np.isnan(points).mean())
    return points
