"""Refines a learned PSR by likelihood. The result has hidden states, so it is a POMDP.

The spectral method has no local optima, but uses only short windows of the record. Likelihood uses
all of it, but has many. So the PSR's typical states become the first hidden states, and the search
then leaves poor optima by splitting every state in two and merging back those that earn nothing
(Petrov and others, 2006). The Bayesian information criterion picks among the models met.

Downey and others (2017) also refine a spectral PSR, by gradients in place of EM. How much the
spectral start helps EM, beside a random one, has not been measured.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.planning.pomdp import Signals, normalised
from robosim.planning.psr import LinearPsr

from .record import StepRecord
from .spectral import before_and_after, find_landmarks, nearest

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
    """A model with hidden states, for expectation-maximisation (Baum and others, 1970).

    It is held as expected counts: how often each action took each state to each state, with each
    signal. Its chances are their shares, so they are always valid.
    """

    steps: Floats  # (actions, signals, states, states)
    starts: Floats
    signals: Signals
    factored: bool = False  # as T(s' | s, a) O(o | s', a) R(r | s, a, o), which has fewer unknowns
    pooled: bool = False  # an action's T or O ignores the state, unless the counts show otherwise

    @property
    def states(self) -> int:
        return len(self.starts)

    def psr(self) -> LinearPsr:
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
        return LinearPsr(
            steps / steps.sum(axis=(1, 3), keepdims=True), np.ones(self.states), start, usual
        )

    def unknowns(self) -> int:
        """Count the chances that are free and not practically 0."""
        if not self.factored:
            return _free(self.steps, (1, 3))
        moves, sights, pay, seen = self._factors(self.steps)
        rewards = sum(_free(pay[:, seen == sight], (1,)) for sight in range(seen.max() + 1))
        return _free(moves, (2,)) + _free(sights, (2,)) + rewards

    def _factors(self, steps: Floats) -> tuple[Floats, Floats, Floats, Ints]:
        """Return the counts behind T, O and R, and each signal's observation."""
        seen = np.unique(self.signals.rows[:, 0], return_inverse=True)[1]
        moves, sights = steps.sum(axis=1), steps.sum(axis=2).mT @ np.eye(seen.max() + 1)[seen]
        if self.pooled:
            moves, sights = _pooled(moves), _pooled(sights)
        return moves, sights, steps.sum(axis=3), seen

    def posterior(self, record: StepRecord) -> Posterior:
        psr = self.psr()
        operators = psr.operators.reshape(-1, self.states, self.states)
        pairs, chances, forward, backward = _forward_backward(
            operators, psr.start, record.symbol, record.first
        )
        starts = (forward[record.first] * backward[record.first]).sum(axis=0)
        counts = replace(self, steps=(pairs * operators).reshape(self.steps.shape), starts=starts)
        return Posterior(counts, float(np.log(chances).sum()), forward, backward)

    def quick_passes(self, record: StepRecord, passes: int) -> "Counts":
        """Update after each batch of steps, which gets near a peak far sooner (stepwise EM)."""
        counts, batches = self, np.array_split(np.arange(record.steps), 1 + record.steps // BATCH)
        for batch in batches * passes:
            part = record.part(slice(batch[0], batch[-1] + 1))
            new, share = counts.posterior(part).counts, max(0.5, 1 / len(batches))
            steps = (1 - share) * counts.steps + share * len(batches) * new.steps
            # What one batch happens to lack must not be ruled out.
            counts = replace(counts, steps=steps + 1e-3 * self.steps + 0.3 / steps[0, :, 0].size)
        return counts

    def climbed(self, record: StepRecord, iterations: int) -> tuple["Counts", float]:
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


SPARE_STATES = 2
MAX_STATES = 48
MERGE_SAMPLE = 3000  # steps on which merges are compared
SLACK = 60.0  # the score that merges may lose on the way to a better model
ROUNDS = 3


def refine(psr: LinearPsr, record: StepRecord, rng: np.random.Generator) -> LinearPsr:
    counts = _clustered(psr, record, rng).quick_passes(record, 1)
    found = []
    for round_ in range(ROUNDS):  # the first assumes nothing; the rest try the usual factors
        larger = _split(replace(counts, factored=round_ > 0), rng).quick_passes(record, 3)
        found.append(_pruned(larger, record))
        counts = found[-1][0]
    best, _ = max(found, key=lambda scored: scored[1])
    best, _ = best.climbed(record, 12)
    return replace(best, pooled=True).climbed(record, 12)[0].psr()


def _scored(counts: Counts, record: StepRecord, iterations: int) -> tuple[Counts, float]:
    counts, likelihood = counts.climbed(record, iterations)
    return counts, likelihood - (counts.unknowns() + counts.states) * np.log(record.steps) / 2


def _clustered(psr: LinearPsr, record: StepRecord, rng: np.random.Generator) -> Counts:
    """Count the record's steps as if the nearest typical state were the hidden one."""
    before, after = before_and_after(psr, record)
    landmarks = find_landmarks(before, psr.rank + SPARE_STATES, rng)
    state, size = nearest(landmarks, before), len(landmarks)
    steps = np.zeros((record.actions, len(record.signals), size, size))
    np.add.at(steps, (record.action, record.signal, state, nearest(landmarks, after)), 1)
    steps += 0.1 * steps.mean(axis=(2, 3), keepdims=True)
    return Counts(steps, np.ones(size), record.signals)


def _split(counts: Counts, rng: np.random.Generator) -> Counts:
    """Give the commonest states a twin each, with differences for the search to build on."""
    commonest = np.argsort(-counts.steps.sum(axis=(0, 1, 3)))[: MAX_STATES - counts.states]
    parent = np.concatenate([np.arange(counts.states), commonest])
    share = 1 / np.bincount(parent)[parent]
    steps = (counts.steps[:, :, parent] * share[:, None])[..., parent] * share
    actions, signals, size, _ = steps.shape
    for shape in ((actions, 1, size, size), (1, signals, 1, size), (actions, signals, size, 1)):
        steps = steps * rng.lognormal(0, 0.5, shape)
    steps *= counts.steps.sum() / steps.sum()
    return replace(counts, steps=steps, starts=counts.starts[parent] * share + 1)


def _pruned(counts: Counts, record: StepRecord) -> tuple[Counts, float]:
    """Merge states for as long as the score holds up. A merge that loses gets time to recover."""
    best = latest = _scored(counts, record, 1)
    while latest[0].states > 1 and latest[1] > best[1] - SLACK:
        latest = _scored(_merged(latest[0], record), record, 1)
        if latest[1] < best[1] - SLACK:
            latest = _scored(latest[0].quick_passes(record, 3), record, 8)
        best = max(best, latest, key=lambda scored: scored[1])
    return _scored(best[0], record, 6)


def _merged(counts: Counts, record: StepRecord) -> Counts:
    """Join the two states that it costs the least likelihood to confuse, a step at a time."""
    _, _, forward, backward = counts.posterior(record.part(slice(MERGE_SAMPLE)))
    visits = counts.steps.sum(axis=(0, 1, 3)) + 1e-9
    i, j = np.triu_indices(counts.states, 1)
    share = visits[i] / (visits[i] + visits[j])
    change = (forward[:, i] * (1 - share) - forward[:, j] * share) * (
        backward[:, j] - backward[:, i]
    )
    pair = np.log(np.maximum(1 + change, 1e-12)).sum(axis=0).argmax()
    joining = np.eye(counts.states)
    joining[j[pair], i[pair]] = 1
    joining = np.delete(joining, j[pair], axis=1)
    return replace(counts, steps=joining.T @ counts.steps @ joining, starts=counts.starts @ joining)
