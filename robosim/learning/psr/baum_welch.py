"""Expectation-maximisation for a process with hidden states and actions (Baum and others, 1970).

A model is held as expected counts: how often each action took each state to each state, with each
signal. Its chances are their shares, so they are always valid.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.learning.psr.record import Record
from robosim.planning.beliefs import Signals, normalised
from robosim.planning.psr import Psr

PRIOR = 0.01  # of a step, spread over each state and action, so that nothing is impossible
BATCH = 3000  # steps between updates in a quick pass


class Posterior(NamedTuple):
    """What a record says about the hidden state before each step."""

    counts: "Counts"
    likelihood: float  # its logarithm
    forward: Floats  # the belief, from the steps before
    backward: Floats  # the weight of the steps from there on; the product is the state's chance


@dataclass(frozen=True)
class Counts:
    steps: Floats  # (actions, signals, states, states)
    starts: Floats
    signals: Signals
    factored: bool = False  # as T(s' | s, a) O(o | s', a) R(r | s, a, o), which has fewer unknowns
    pooled: bool = False  # an action's T or O ignores the state, unless the counts show otherwise

    @property
    def states(self) -> int:
        return len(self.starts)

    def psr(self) -> Psr:
        """Return the likeliest model, with beliefs as its predictive states."""
        steps = self.steps + PRIOR / (len(self.signals) * self.states)
        if self.factored:
            moves, sights, pay, seen = self._factors(steps)
            steps = (
                normalised(moves)[:, None]
                * normalised(sights).mT[:, seen, None, :]
                * (pay / np.einsum("aks,kl->als", pay, seen[:, None] == seen))[..., None]
            )
        start, usual = normalised(self.starts + PRIOR), normalised(steps.sum(axis=(0, 1, 2)))
        return Psr(
            steps / steps.sum(axis=(1, 3), keepdims=True), np.ones(self.states), start, usual
        )

    def unknowns(self) -> int:
        """Count the chances that are free and not practically 0."""
        if not self.factored:
            return _free(self.steps, (1, 3))
        moves, sights, pay, seen = self._factors(self.steps)
        rewards = sum(_free(pay[:, seen == it], (1,)) for it in range(seen.max() + 1))
        return _free(moves, (2,)) + _free(sights, (2,)) + rewards

    def _factors(self, steps: Floats) -> tuple[Floats, Floats, Floats, Ints]:
        """Return the counts behind T, O and R, and each signal's observation."""
        seen = np.unique(self.signals.rows[:, 0], return_inverse=True)[1]
        moves, sights = steps.sum(axis=1), steps.sum(axis=2).mT @ np.eye(seen.max() + 1)[seen]
        if self.pooled:
            moves, sights = _pooled(moves), _pooled(sights)
        return moves, sights, steps.sum(axis=3), seen

    def posterior(self, record: Record) -> Posterior:
        psr = self.psr()
        operators = psr.operators.reshape(-1, self.states, self.states)
        pairs, chances, forward, backward = _forward_backward(
            operators, psr.start, record.symbol, record.first
        )
        starts = (forward[record.first] * backward[record.first]).sum(axis=0)
        counts = replace(self, steps=(pairs * operators).reshape(self.steps.shape), starts=starts)
        return Posterior(counts, float(np.log(chances).sum()), forward, backward)

    def quick_passes(self, record: Record, passes: int) -> "Counts":
        """Update after each batch of steps, which gets near a peak far sooner (stepwise EM)."""
        counts, batches = self, np.array_split(np.arange(record.steps), 1 + record.steps // BATCH)
        for batch in batches * passes:
            part = record.part(slice(batch[0], batch[-1] + 1))
            new, share = counts.posterior(part).counts, max(0.5, 1 / len(batches))
            steps = (1 - share) * counts.steps + share * len(batches) * new.steps
            # What one batch happens to lack must not be ruled out.
            counts = replace(counts, steps=steps + 1e-3 * self.steps + 0.3 / steps[0, :, 0].size)
        return counts

    def climbed(self, record: Record, iterations: int) -> tuple["Counts", float]:
        """Return better counts, and a likelihood that they reach at least.

        Steps are over-relaxed for as long as that helps (Salakhutdinov & Roweis, 2003).
        """
        trial, best, likelihood, excess = self, self, -np.inf, 0.0
        for _ in range(iterations):
            new, reached, _, _ = trial.posterior(record)
            if reached < likelihood:
                trial, excess = best, 0.0
                continue
            growth = ((new.steps + 1e-6) / (trial.steps + 1e-6)).clip(0.5, 2)
            trial = replace(new, steps=new.steps * growth**excess)
            best, likelihood, excess = new, reached, min(1.5 * excess + 0.5, 10)
        return best, likelihood


def _pooled(counts: Floats) -> Floats:
    """Give all states the same row, for each action whose rows differ too little to pay for."""
    common = counts.sum(axis=2, keepdims=True) * normalised(counts.sum(axis=1, keepdims=True))
    gain = special.rel_entr(counts, common).sum(axis=(1, 2))
    extra = (counts.shape[1] - 1) * ((counts.sum(axis=1) > 1).sum(axis=1) - 1)
    return np.where((gain < extra * np.log(counts.sum()) / 2)[:, None, None], common, counts)


def _free(counts: Floats, axes: tuple[int, ...]) -> int:
    return int(np.maximum((counts > 1).sum(axis=axes) - 1, 0).sum())


@compiled(fastmath=True)
def _forward_backward(
    operators: Floats, start: Floats, symbol: Ints, first: Flags
) -> tuple[Floats, Floats, Floats, Floats]:
    steps, size = len(symbol), len(start)
    forward, backward = np.empty((steps, size)), np.empty((steps, size))
    pairs, chances, after = np.zeros(operators.shape), np.zeros(steps), np.empty(size)
    for t in range(steps):
        for i in range(size):
            forward[t, i] = start[i] if first[t] else after[i] / chances[t - 1]
            after[i] = 0.0
        x = symbol[t]
        for i in range(size):
            weight = forward[t, i]
            for j in range(size):
                after[j] += weight * operators[x, i, j]
        for j in range(size):
            chances[t] += after[j]
    for t in range(steps - 1, -1, -1):
        x, last = symbol[t], t + 1 == steps or first[t + 1]
        for j in range(size):
            after[j] = (1.0 if last else backward[t + 1, j]) / chances[t]
        for i in range(size):
            weight, total = forward[t, i], 0.0
            for j in range(size):
                pairs[x, i, j] += weight * after[j]
                total += operators[x, i, j] * after[j]
            backward[t, i] = total
    return pairs, chances, forward, backward
