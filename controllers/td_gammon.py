"""TD-Gammon (Tesauro, 1992 and 1995): TD(λ) on afterstates, with a small network.

The network takes the raw position that a move leaves, and its outputs Y are the mover's chances of
winning, and of losing, at least 1 point, 2 points and so on. It makes the move whose position is
worth the most. Each prediction then learns from the later ones, and the last from the result:

    Δw = α Σₜ (Yₜ₊₁ − Yₜ) Σₖ≤ₜ λᵗ⁻ᵏ ∇Yₖ  =  α Σₜ (Gₜ − Yₜ) ∇Yₜ,  where  Gₜ = (1 − λ) Yₜ₊₁ + λ Gₜ₊₁

Tesauro worked out the left side move by move. This takes the right side, backwards from the end of
each game, since that needs no trace for each weight. Two more things differ, and make it learn
sooner: hidden units are rectifiers, and ∇ is taken before an output's sigmoid (cross-entropy).
"""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, field

from robosim.arrays import Array, Data, Ints
from robosim.checking import Share
from robosim.compiling import compiled, inlined
from robosim.errors import BadInput
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Step, View
from robosim.learning.parameters import Ramp
from robosim.spec import Afterstates

# Tesauro's four inputs for n checkers on a point: n ≥ 1, n ≥ 2, n ≥ 3, and (n − 3) / 2 past that.
# The opponent's, which are counted negative, have four more. The row of a count is its byte.
_N = np.arange(256).astype(np.int8)[:, None] * np.array([1, -1])
INPUTS = np.hstack([_N >= 1, _N >= 2, _N >= 3, (_N - 3).clip(0) / 2]).astype(np.float32)
WIDTH, ZERO, ONE = INPUTS.shape[1], np.float32(0), np.float32(1)


class Network(NamedTuple):
    """The weights of a network with one hidden layer."""

    w: Array  # (inputs, hidden units)
    b: Array  # the hidden units' biases
    v: Array  # (outputs, hidden units): first those for winning, and then those for losing
    c: Array  # the outputs' biases


@inlined
def list_changes(position: Array, seen: Array, places: Array, inputs: Array, dx: Array) -> int:
    """List the `inputs` that differ from those of the position `seen`, and by how much, `dx`.

    Return how many they are. An `if` here would be so hard to predict as to halve the speed.
    """
    differing = count = 0
    for place in range(len(seen)):
        places[differing] = place
        differing += position[place] != seen[place]
    for n in range(differing):
        place = places[n]
        new, old = np.uint8(position[place]), np.uint8(seen[place])
        seen[place] = position[place]
        for i in range(WIDTH):
            change = INPUTS[new, i] - INPUTS[old, i]
            inputs[count], dx[count] = WIDTH * place + i, change
            count += change != 0
    return count


@inlined
def forward(net: Network, inputs: Array, dx: Array, count: int, sums: Array, logits: Array) -> None:
    """Add some changes of input to the hidden units' `sums`, and fill in the outputs' `logits`."""
    w, _, v, c = net
    for n in range(count):
        i, change = inputs[n], dx[n]
        for j in range(len(sums)):
            sums[j] += change * w[i, j]
    for k in range(len(c)):
        total = c[k]
        for j in range(len(sums)):
            total += v[k, j] * max(sums[j], ZERO)
        logits[k] = total


@inlined
def room_for_changes(net: Network) -> tuple[Array, Array, Array]:
    size = len(net.w)
    return np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.float32)


@compiled(fastmath=True)
def logits_of(net: Network, positions: Array) -> Array:
    """Run the network on each position. That is quick, since each differs little from the last."""
    logits, sums = np.empty((len(positions), len(net.c)), np.float32), net.b.copy()
    seen, (places, inputs, dx) = np.zeros(positions.shape[1], np.int8), room_for_changes(net)
    for row in range(len(positions)):
        count = list_changes(positions[row], seen, places, inputs, dx)
        forward(net, inputs, dx, count, sums, logits[row])
    return logits


def values_of(net: Network, moves: Afterstates) -> Array:
    """Return the points that the mover can expect from each move."""
    y = (1 + np.tanh(logits_of(net, moves.positions) / 2)) / 2  # a sigmoid that cannot overflow
    return np.where(moves.rewards, moves.rewards, y @ np.repeat([ONE, -ONE], len(net.c) // 2))


@compiled(fastmath=True)
def learn_from_game(
    net: Network, positions: Array, result: float, alpha: float, lambda_: float, self_play: bool
) -> float:
    """Learn from the positions that a game's moves left. Return the mean |G − Y| of winning.

    `result` is the points that went to whoever moved last.
    """
    w, b, v, c = net
    empty, (places, inputs, x) = np.zeros(positions.shape[1], np.int8), room_for_changes(net)
    sums, slopes, y, g = np.empty_like(b), np.empty_like(b), np.empty_like(c), np.empty_like(c)
    stakes, errors = len(c) // 2, 0.0
    for k in range(stakes):
        g[k], g[stakes + k] = result > k, -result > k
    for t in range(len(positions) - 1, -1, -1):
        empty[:] = 0
        for j in range(len(b)):
            sums[j], slopes[j] = b[j], 0
        count = list_changes(positions[t], empty, places, inputs, x)
        forward(net, inputs, x, count, sums, y)
        for k in range(len(c)):
            y[k] = 1 / (1 + np.exp(-y[k]))
        errors += abs(g[0] - y[0])

        for k in range(len(c)):  # w += α (G − Y) ∇Y, for the output layer
            step = np.float32(alpha * (g[k] - y[k]))
            c[k] += step
            for j in range(len(b)):
                slopes[j] += step * v[k, j] if sums[j] > 0 else ZERO
                v[k, j] += step * max(sums[j], ZERO)
        for j in range(len(b)):  # and for the hidden layer
            b[j] += slopes[j]
        for n in range(count):
            i, size = inputs[n], x[n]
            for j in range(len(b)):
                w[i, j] += size * slopes[j]

        for k in range(len(c)):  # the target G of the position before
            g[k] = (1 - lambda_) * y[k] + lambda_ * g[k]
        if self_play:  # that was left by the other player, whose wins are this one's losses
            for k in range(stakes):
                g[k], g[stakes + k] = g[stakes + k], g[k]
    return errors / len(positions)


class TdGammon(Controller):
    """Learns a game from its raw positions, by TD(λ) on the afterstates of its moves."""

    reads_observations, reads_afterstates = False, True

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        fixed = ("hidden",)

        learning_rate: Share | Ramp = 0.003  # the step size α: a number, or a ramp
        epsilon: Share | Ramp = 0.0  # dice explore well enough; a game without them needs more
        # How far a prediction learns from later ones than the next, λ: a number, or a ramp.
        lambda_: Share | Ramp = field(default=0.7, name="lambda")
        hidden: Annotated[int, Meta(ge=1, le=1024)] = 128  # units

    @classmethod
    def unused(cls, parameters: object) -> set[str]:
        return {"alpha", "gamma"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if not (game := self.spec.details.get("afterstates")):
            raise BadInput(f"td-gammon needs a game's afterstates, and {self.spec.scene} has none")
        hidden, outputs, new = self.parameters.hidden, 2 * game["stakes"], not self.agent.tables
        inputs = game["columns"] * WIDTH
        shapes = {"w": (inputs, hidden), "b": (hidden,), "v": (outputs, hidden), "c": (outputs,)}
        self.net = Network(
            *(self.table(name, *shape, dtype=np.float32)[0] for name, shape in shapes.items())
        )
        if new:
            for weights in (self.net.w, self.net.v):
                weights[:] = self.rng.normal(0, 0.07, weights.shape)
        self.values = self._chosen = np.zeros(0)
        # The positions that the moves of each copy's game have left, and how many they are.
        self.games = np.zeros((self.spec.copies, self.spec.step_limit, game["columns"]), np.int8)
        self.lengths = np.zeros(self.spec.copies, np.int64)

    def act(self, view: View) -> Ints:
        moves = view.afterstates
        values = values_of(self.net, moves)
        rows = moves.best(values)
        if self.epsilon:
            exploring = self.rng.random(len(rows)) < self.epsilon
            rows = np.where(exploring, moves.starts + self.rng.integers(moves.counts), rows)
        self.values, self._chosen = values[: moves.counts[0]], moves.positions[rows]
        return moves.actions[rows]

    def learn(self, step: Step) -> None:
        """Keep each game's positions, and learn from it when it ends. A time-out is a draw."""
        self.games[np.arange(self.spec.copies), self.lengths] = self._chosen
        self.lengths += 1
        rates = self.now(self.parameters.learning_rate), self.now(self.parameters.lambda_)
        self_play = self.spec.details["self_play"]
        for copy in np.flatnonzero(step.ended).tolist():
            game, self.lengths[copy] = self.games[copy, : self.lengths[copy]], 0
            self.errors[copy] = learn_from_game(
                self.net, game, step.reward[copy], *rates, self_play
            )

    def notes(self) -> Data:
        return {"values": self.values.astype(float)}
