"""Marks a learned PSR against the true model. This is for examiners: no learner may call it."""

import numpy as np

from robosim.arrays import Floats
from robosim.learning.controller import Controller
from robosim.planning.pomdp import UNKNOWN, BeliefModel, Pomdp, Signals, drawn, normalised
from robosim.planning.psr import Psr

EPISODES, STEPS = 100, 100


def marks_of(controller: Controller) -> dict[str, Floats]:
    """Return a study's measure of a controller's PSR, if it has one and the truth is known."""
    tables = controller.agent.tables
    if "fitted_for" not in tables or not controller.spec.details.get("hidden"):
        return {}
    psr, truth = Psr(*map(tables.__getitem__, Psr._fields)), controller.world.model()["pomdp"]
    error = prediction_error(psr, Signals(tables["signals"]), Pomdp.from_message(truth))
    return {"prediction_error": np.array([error])}


def prediction_error(psr: Psr, signals: Signals, truth: Pomdp, seed: int = 0) -> float:
    """Return the mean total variation between its one-step predictions and the Bayes filter's.

    Both predict the next observation and reward, from the same new episodes of random actions.
    """
    model, rng = BeliefModel.of(truth, heed_rewards=True), np.random.default_rng(seed)
    learned_as = signals.numbers(*model.signals.rows.T)
    start, episodes = normalised(model.starts.sum(axis=0)), np.arange(EPISODES)
    beliefs, states = np.tile(start, (EPISODES, 1)), np.tile(psr.start, (EPISODES, 1))
    agreement = 0.0
    for _ in range(STEPS):
        action = rng.integers(model.actions, size=EPISODES)
        true, guess = model.predict(beliefs, action), psr.predict(states)[episodes, action]
        agreement += np.minimum(true, guess[:, learned_as])[:, learned_as != UNKNOWN].sum()
        signal = drawn(true, rng.random(EPISODES))
        beliefs = model.update(beliefs, action, signal)
        states = psr.update(states, action, learned_as[signal])
        beliefs[model.signals.ends[signal]], states[model.signals.ends[signal]] = start, psr.start
    return float(1 - agreement / (EPISODES * STEPS))
