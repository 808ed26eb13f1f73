"""Control from a learned PSR, by way of a few typical predictive states.

A learned PSR's chances can be negative, and value iteration on it often diverges. So its states
are clustered, and the record itself says where each action leads from each cluster and what it
pays. That is a small, valid decision process, which dynamic programming solves.
"""

import numpy as np
from scipy import sparse

from robosim.arrays import Floats, Ints
from robosim.learning.psr.record import Record
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.planning.psr import Psr

LANDMARKS = 60
SAMPLE, ROUNDS = 4000, 10  # of k-means


def find_landmarks(states: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return at most `count` centres, by k-means++ (Arthur & Vassilvitskii, 2007)."""
    sample = states[rng.integers(len(states), size=SAMPLE)]
    sample = sample.clip(*np.quantile(sample, [0.005, 0.995], axis=0))  # a filter can run wild
    centres, gaps = [sample[0]], np.square(sample - sample[0]).sum(axis=1)
    while len(centres) < count and gaps.any():
        centres.append(sample[rng.choice(SAMPLE, p=gaps / gaps.sum())])
        gaps = np.minimum(gaps, np.square(sample - centres[-1]).sum(axis=1))
    landmarks = np.array(centres)
    for _ in range(ROUNDS):
        members = np.equal.outer(np.unique(near := nearest(landmarks, sample)), near)
        landmarks = members @ sample / members.sum(axis=1, keepdims=True)
    return landmarks


def nearest(landmarks: Floats, states: Floats) -> Ints:
    return (states @ landmarks.T - np.square(landmarks).sum(axis=1) / 2).argmax(axis=1)


def before_and_after(psr: Psr, record: Record) -> tuple[Floats, Floats]:
    """Return the predictive state on each side of every step."""
    states = psr.track(*record[:3])
    before, after = states[:-1], states[1:].copy()
    last = np.flatnonzero(record.first[1:])  # here `states` has the next trajectory's start
    after[last] = psr.update(before[last], record.action[last], record.signal[last])
    return before, after


def plan_on_landmarks(
    psr: Psr, record: Record, discount: float, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return landmarks, and the best action at each."""
    before, after = before_and_after(psr, record)
    landmarks = find_landmarks(before, LANDMARKS, rng)
    shape = (len(landmarks), record.actions)
    row = nearest(landmarks, before) * record.actions + record.action
    tries = np.bincount(row, minlength=np.prod(shape))
    paid, goes_on = record.signals.rewards[record.signal], ~record.signals.ends[record.signal]
    moves = sparse.csr_array(
        (goes_on / tries[row], (row, nearest(landmarks, after))), shape=(len(tries), shape[0])
    )
    # An action that was never tried at a landmark is taken to be as bad as can be.
    worst = min(paid.min(), paid.min() / (1 - discount))
    rewards = np.where(tries, np.bincount(row, paid / tries[row], len(tries)), worst)
    model = Model(moves, rewards.reshape(shape), np.zeros(shape[0]), discount)
    return landmarks, dynamic.policy_iteration(model).policy
