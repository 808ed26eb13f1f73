"""Refines a learned PSR by likelihood. The result has hidden states, so it is a POMDP.

The spectral method has no local optima, but uses only short windows of the record. Likelihood uses
all of it, but has many. So the PSR's typical states become the first hidden states, and the search
then leaves poor optima by splitting every state in two and merging back those that earn nothing
(Petrov and others, 2006). The Bayesian information criterion picks among the models met.

Downey and others (2017) also refine a spectral PSR, by gradients in place of EM. How much the
spectral start helps EM, beside a random one, has not been measured.
"""

from dataclasses import replace

import numpy as np

from robosim.learning.psr.baum_welch import Counts
from robosim.learning.psr.landmarks import before_and_after, find_landmarks, nearest
from robosim.learning.psr.record import Record
from robosim.planning.psr import Psr

SPARE_STATES = 2
MAX_STATES = 48
MERGE_SAMPLE = 3000  # steps on which merges are compared
SLACK = 60.0  # the score that merges may lose on the way to a better model
ROUNDS = 3


def refine(psr: Psr, record: Record, rng: np.random.Generator) -> Psr:
    counts = _clustered(psr, record, rng).quick_passes(record, 1)
    found = []
    for round_ in range(ROUNDS):  # the first assumes nothing; the rest try the usual factors
        larger = _split(replace(counts, factored=round_ > 0), rng).quick_passes(record, 3)
        found.append(_pruned(larger, record))
        counts = found[-1][0]
    best, _ = max(found, key=lambda it: it[1])
    best, _ = best.climbed(record, 12)
    return replace(best, pooled=True).climbed(record, 12)[0].psr()


def _scored(counts: Counts, record: Record, iterations: int) -> tuple[Counts, float]:
    counts, likelihood = counts.climbed(record, iterations)
    return counts, likelihood - (counts.unknowns() + counts.states) * np.log(record.steps) / 2


def _clustered(psr: Psr, record: Record, rng: np.random.Generator) -> Counts:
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


def _pruned(counts: Counts, record: Record) -> tuple[Counts, float]:
    """Merge states for as long as the score holds up. A merge that loses gets time to recover."""
    best = latest = _scored(counts, record, 1)
    while latest[0].states > 1 and latest[1] > best[1] - SLACK:
        latest = _scored(_merged(latest[0], record), record, 1)
        if latest[1] < best[1] - SLACK:
            latest = _scored(latest[0].quick_passes(record, 3), record, 8)
        best = max(best, latest, key=lambda it: it[1])
    return _scored(best[0], record, 6)


def _merged(counts: Counts, record: Record) -> Counts:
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
