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
SMOOTHING = 0.1  # seconds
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

    def __init__(self, trials: list[Trial], dt: float) -> None:
        self.trials, self.dt = trials, dt
        self.states = np.hstack([trial.states[:, :-1] for trial in trials])
        windows = [_windows(len(trial.commands), dt) for trial in trials]
        self.smoothing = sparse.block_diag(windows, "csr")
        changes = np.hstack([np.diff(trial.states[1::2]) for trial in trials])
        self.accelerations = self.smoothing @ changes.T / dt
        self.sizes = np.sqrt(np.mean(self.accelerations**2, axis=0)) + 1e-6

    def fit(self) -> Model:
        fastest = np.abs(self.states[1::2]).max(axis=1) + 1e-6
        model = self._with_faults(Model(np.zeros((2, len(PRIOR))), fastest))
        features = self.features(model)
        weights = [sparse_bayes(features, target) for target in (self.accelerations / self.sizes).T]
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


def _windows(steps: int, dt: float) -> sparse.sparray:
    """Return a matrix whose rows are overlapping Hann windows over a trial's steps."""
    width = max(1, min(round(SMOOTHING / dt), steps // 2))
    window, shape = np.hanning(width + 2)[1:-1], (steps - width + 1, steps)
    matrix = sparse.diags_array(window / window.sum(), offsets=np.arange(width), shape=shape)
    return matrix.tocsr()[:: max(1, width // 3)]


def disagree(earlier: list[Trial], latest: Trial, both: Model, dt: float) -> bool:
    """Tell whether the body has changed: the model of both is far worse than one for each.

    This is Chow's test. A trial that only went somewhere new passes it, since one model fits all.
    """
    parts = Regression(earlier, dt), Regression([latest], dt)
    together = [part.errors(both) for part in parts]
    allowance = 2 * LEAST_NOISE * np.maximum(parts[0].sizes, parts[1].sizes) ** 2
    if (sum(together) < 2 * allowance).all():
        return False
    apart = [part.errors(part.fit()) for part in parts]
    return bool((sum(together) > 3 * sum(apart) + 2 * allowance).any())
