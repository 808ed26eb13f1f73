"""Fits the model to some trials, by sparse Bayesian regression (MacKay, 1992; Tipping, 2001).

A few seconds cannot fix a hundred weights. But few of them matter for any one mechanism, so each
has a prior variance of its own, which shrinks to nothing unless the data speak for it. The delay,
the dead zone and the zero do not enter linearly, and are found first, by least squares.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from robosim_controllers.model_based.model import ORDERS, Model
from scipy import sparse
from scipy.optimize import least_squares

from robosim.arrays import Floats

PRIOR = 10 * 0.3**ORDERS  # each weight's variance, for an acceleration of unit size
LEAST_NOISE = 0.001  # the variance that is allowed for whatever the features cannot express
# Of v and ω. A pole that has hardly swung yet must not seem, at full swing, to go wildly fast.
LEAST_TYPICAL = (1e-3, 6.0)
SMOOTHING = 0.1  # seconds
BROAD_SMOOTHING = 0.3  # for judging a model, whose errors must stand out from any noise
OUTLYING = 3.0  # standard deviations
MEDIAN_SQUARE = 1 / 2.2  # of a normal variable with unit variance
LONGEST_DELAY = 0.1  # seconds, or four steps if that is more
LIKELY_DEAD_ZONE, LIKELY_ZERO = 0.1, 0.02  # standard deviations of their priors
LARGEST_DEAD_ZONE, LARGEST_ZERO = 0.5, 0.1


class Trial(NamedTuple):
    """An unbroken stretch of motion, with a column for each tick of the clock."""

    states: Floats  # as they were read; a speed that is not measured is that of the step before
    commands: Floats  # from −1 to 1; each follows its state, and the last state has none

    def drives(self, model: Model, dt: float) -> Floats:
        """Return the drive that acts in each step. A delay may be part of a step."""
        sent = np.arange(-1, len(self.commands))
        drives = model.drive_of(np.append(0.0, self.commands))
        return np.interp(sent[1:] - model.delay / dt, sent, drives)


class Regression:
    """The accelerations of some trials, and the features that should explain them.

    An encoder's second differences are mostly noise. Smoothing the accelerations and the features
    alike takes that out, and leaves the linear relation between them as it was.
    """

    def __init__(self, trials: list[Trial], dt: float, smoothing: float = SMOOTHING) -> None:
        self.trials, self.dt = trials, dt
        self.states = np.hstack([trial.states[:, :-1] for trial in trials])
        windows = [_windows(len(trial.commands), round(smoothing / dt)) for trial in trials]
        self.smoothing = sparse.block_diag(windows, "csr")
        changes = np.hstack([np.diff(trial.states[1::2]) for trial in trials])
        self.accelerations = self.smoothing @ changes.T / dt
        self.sizes = np.sqrt(np.mean(self.accelerations**2, axis=0)) + 1e-6

    def fit(self) -> Model:
        fastest = np.maximum(np.abs(self.states[1::2]).max(axis=1), LEAST_TYPICAL)
        model = self._with_faults(Model(np.zeros((2, len(PRIOR))), fastest))
        features, targets = self.features(model), self.accelerations / self.sizes
        trust = np.ones((len(targets), 1))
        for _ in range(3):  # a push or a knock leaves outliers, which then count less (Cauchy)
            weights = np.array([sparse_bayes(trust * features, y) for y in (trust * targets).T])
            squares = (targets - features @ weights.T) ** 2
            usual = OUTLYING**2 * np.maximum(
                np.median(squares, axis=0) / MEDIAN_SQUARE, LEAST_NOISE
            )
            trust = 1 / np.sqrt(1 + (squares / usual).max(axis=1, keepdims=True))
        return replace(model, weights=self.sizes[:, None] * weights)

    def features(self, model: Model) -> Floats:
        drives = np.concatenate([trial.drives(model, self.dt) for trial in self.trials])
        states = self.states - np.array([[0], [0], [model.zero], [0]])
        return self.smoothing @ model.features(states, drives).T

    def errors(self, model: Model) -> Floats:
        """Return the mean square of a model's error in each acceleration."""
        return np.mean((self.accelerations - self.features(model) @ model.weights.T) ** 2, axis=0)

    def _with_faults(self, model: Model) -> Model:
        """Find the delay, dead zone and zero under which ridge regression leaves least over."""
        targets = self.accelerations / self.sizes

        def misfit(faults: Floats, noise: Floats) -> Floats:
            features = self.features(Model(model.weights, model.typical_speeds, *faults))
            parts = [faults[1:] / (LIKELY_DEAD_ZONE, LIKELY_ZERO)]
            for target, variance in zip(targets.T, noise, strict=True):
                precision = features.T @ features + np.diag(variance / PRIOR)
                weights = np.linalg.solve(precision, features.T @ target)
                parts += [(target - features @ weights) / variance**0.5, weights / PRIOR**0.5]
            return np.concatenate(parts)

        longest, noise = max(LONGEST_DELAY, 4 * self.dt), np.full(2, 10 * LEAST_NOISE)
        guesses = [np.array([delay, 0.05, 0]) for delay in np.linspace(0.02, 0.98, 7) * longest]
        guess = min(guesses, key=lambda faults: np.sum(misfit(faults, noise) ** 2))
        bounds = (0, 0, -LARGEST_ZERO), (longest, LARGEST_DEAD_ZONE, LARGEST_ZERO)
        scales = longest, LARGEST_DEAD_ZONE, LARGEST_ZERO
        found = least_squares(
            misfit, guess, bounds=bounds, method="dogbox", x_scale=scales, max_nfev=6, args=[noise]
        )
        return Model(model.weights, model.typical_speeds, *found.x.tolist())


def sparse_bayes(features: Floats, target: Floats, iterations: int = 25) -> Floats:
    """Return the posterior mean of the weights, with their variances set by MacKay's updates."""
    gram, moment = features.T @ features, features.T @ target
    variances, noise = PRIOR, 10 * LEAST_NOISE
    for _ in range(iterations):
        covariance = np.linalg.inv(gram / noise + np.diag(1 / variances))
        weights = covariance @ moment / noise
        gamma = (1 - covariance.diagonal() / variances).clip(1e-9)  # how far data fix each weight
        variances = (weights**2 / gamma).clip(1e-12, 100 * PRIOR)
        residual = np.sum((target - features @ weights) ** 2)
        noise = max(LEAST_NOISE, residual / max(1, len(target) - gamma.sum()))
    return weights


def _windows(steps: int, width: int) -> sparse.sparray:
    """Return a matrix whose rows are overlapping Hann windows over a trial's steps."""
    width = max(1, min(width, steps // 2))
    window, shape = np.hanning(width + 2)[1:-1], (steps - width + 1, steps)
    matrix = sparse.diags_array(window / window.sum(), offsets=np.arange(width), shape=shape)
    return matrix.tocsr()[:: max(1, width // 2)]


def disagree(
    earlier: list[Trial], recent: list[Trial], both: Model, dt: float, proven: bool
) -> bool:
    """Tell whether the body has changed: the model of both is far worse than one for each.

    This is Chow's test. A trial that only went somewhere new passes it, since one model fits all.
    Until the earlier trials have `proven` that the features suit the body, it takes more evidence.
    """
    old, new = (Regression(part, dt, BROAD_SMOOTHING) for part in (earlier, recent))
    together = old.errors(both) + new.errors(both)
    allowance = (1 if proven else 4) * LEAST_NOISE * np.maximum(old.sizes, new.sizes) ** 2
    if (together < allowance).all():
        return False
    apart = sum(part.errors(Regression(part.trials, dt).fit()) for part in (old, new))
    return bool((together > 3 * apart + allowance).any())
