"""Proximal policy optimisation (Schulman et al., 2017), on the network of `dqn`.

The network gives a preference for each action, whose softmax is the policy π, and then a value V.
After every few steps of all copies, it works out how much better than expected each action did:

    δₜ = rₜ + γ^τ V(sₜ₊₁) − V(sₜ),    Aₜ = δₜ + (γ λ)^τ Aₜ₊₁,    where τ is the step's duration

It then climbs min(ρ A, clip(ρ) A) and π's entropy, where ρ is an action's chance now over its
chance when it was taken, and moves V towards V + A. A test takes the likeliest action.

The observation goes in unscaled, so its numbers should have a size of about 1.
"""

from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, field
from robosim_controllers.dqn import Few, Many
from robosim_controllers.dqn.network import Layers, adam, backward, forward, initialise
from threadpoolctl import ThreadpoolController

from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Positive, PositiveCount, Share
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Layout, Step, View
from robosim.learning.parameters import Ramp


class Samples(NamedTuple):
    """Choices to learn from, with a row for each."""

    inputs: Floats
    allowed: Flags
    action: Ints
    log_chance: Floats  # of the action, when it was taken
    advantage: Floats
    target: Floats  # for V


def log_policy(outputs: Floats, allowed: Flags) -> Floats:
    """Return ln π, with a row for each action and a column for each row of the outputs."""
    preferences = np.where(allowed, outputs[:, :-1], np.float32(-1e9)).T.copy()
    preferences -= preferences.max(axis=0)
    return preferences - np.log(np.exp(preferences).sum(axis=0))


def advantages(td_errors: Floats, decays: Floats) -> Floats:
    """Return A for each time and copy, given δ and (γ λ)^τ."""
    result = td_errors.copy()
    for t in range(len(result) - 2, -1, -1):
        result[t] += decays[t] * result[t + 1]
    return result


def gradient_of(network: Layers, batch: Samples, clip: float, beta: float, kappa: float) -> Layers:
    """Return the gradient of the mean of −min(ρ A, clip(ρ) A) − β × entropy + V's loss.

    V's loss is Huber's over κ: quadratic for an error below κ, and of slope 1 beyond.
    """
    activations, rows = forward(network, batch.inputs), np.arange(len(batch.action))
    outputs, log_pi = activations[-1], log_policy(activations[-1], batch.allowed)
    pi, rho = np.exp(log_pi), np.exp(log_pi[batch.action, rows] - batch.log_chance)
    clipped = np.where(batch.advantage > 0, rho > 1 + clip, rho < 1 - clip)
    weight, entropy = np.where(clipped, 0, rho * batch.advantage), -(pi * log_pi).sum(axis=0)

    slopes = np.empty_like(outputs)
    slopes[:, :-1] = (pi * (weight + beta * (log_pi + entropy))).T
    slopes[rows, batch.action] -= weight
    slopes[:, -1] = ((outputs[:, -1] - batch.target) / kappa).clip(-1, 1)
    return backward(network, activations, slopes / len(rows))


class Ppo(Controller):
    """Learns a policy and its values with one small network, from many copies' latest steps."""

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        fixed = ("hidden", "reward_scale")

        learning_rate: Share | Ramp = 0.001  # Adam's step size, or a ramp
        entropy: Share | Ramp = 0.01  # β, the worth of staying undecided: a number, or a ramp
        # How far an advantage looks ahead, λ. Like γ, it is for each second of a duration.
        lambda_: Share = field(default=0.8, name="lambda")
        clip: Share = 0.2  # the share by which an action's chance may usefully change in a rollout
        # Units in each hidden layer.
        hidden: Annotated[tuple[Many, ...], Meta(max_length=8)] = (64, 64)
        rollout: Many = 32  # steps of each copy between updates
        epochs: Few = 1  # passes over those steps
        batch_size: PositiveCount = 1024  # of them, in each of Adam's steps
        reward_scale: Positive = 0.01  # multiplies rewards, to keep values below about 1

    @classmethod
    def unused(cls, parameters: object) -> set[str]:
        return {"alpha", "epsilon"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        keys, new = self.parameters, not self.agent.tables
        width = sum(each.size for each in self.spec.observation)
        self.network, self.moments = list[Floats](), list[Floats]()
        for n, (inputs, units) in enumerate(pairwise([width, *keys.hidden, self.spec.actions + 1])):
            shape = inputs + 1, units
            self.network.append(self.table(f"layer {n + 1}", *shape, dtype=np.float32)[0])
            self.moments.append(self.table(f"moments {n + 1}", 2, *shape, dtype=np.float32)[0])
        self.updates = self.table("updates", 1, dtype=np.int64)[0]
        if new:
            initialise(self.network, self.rng)
        # On matrices this small, further threads would only take the world's core.
        self.blas = ThreadpoolController()
        self.log_pi, self.values = np.zeros((self.spec.actions, 1)), np.zeros(1)  # the latest
        self.rollout: list[tuple[Array, ...]] = []

    def act(self, view: View) -> Ints:
        outputs = self._outputs(view.observation)
        self.log_pi, self.values = log_policy(outputs, view.allowed), outputs[:, -1]
        if not self.learning:
            return self.log_pi.argmax(axis=0)
        below = np.exp(self.log_pi).cumsum(axis=0)
        return (below[:-1] <= self.rng.random(self.spec.copies) * below[-1]).sum(axis=0)

    def learn(self, step: Step) -> None:
        reward, discount = self.parameters.reward_scale * step.reward, step.discount(self.gamma)
        if (cut := step.ended & ~step.terminated).any():  # what would have followed still counts
            reward += np.where(cut, discount * self._outputs(step.after.observation)[:, -1], 0)
        log_chance = self.log_pi[step.action, np.arange(self.spec.copies)]
        choice = step.before.observation, step.before.allowed, step.action, log_chance
        tau = np.ones(self.spec.copies) if step.duration is None else step.duration
        self.rollout.append((*choice, self.values, reward, np.where(step.ended, 0, discount), tau))
        if len(self.rollout) >= self.parameters.rollout:
            self._update(*self._samples(step.after))

    def _samples(self, end: View) -> tuple[Samples, float]:
        """Empty the rollout. Return its choices with their advantages, and V's RMS error."""
        *choices, values, rewards, discounts, tau = map(np.array, zip(*self.rollout, strict=True))
        inputs, allowed, action, log_chance = (np.reshape(x, (-1, *x.shape[2:])) for x in choices)
        self.rollout, values = [], np.vstack([values, self._outputs(end.observation)[:, -1]])
        td_errors = rewards + discounts * values[1:] - values[:-1]
        decays = discounts * self.parameters.lambda_**tau
        value_errors = advantages(td_errors, decays)
        # While V lags behind rising costs, every second is a bad surprise, and so the briefest
        # action would look best. The policy therefore learns from δ less its mean for each second.
        advantage = advantages(td_errors - tau * td_errors.sum() / (tau.sum() or 1), decays)
        self.errors[:] = np.abs(advantage).mean(axis=0) / self.parameters.reward_scale
        standard = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        learned = (x.astype(np.float32).ravel() for x in (standard, values[:-1] + value_errors))
        inputs = inputs.astype(np.float32, copy=False)
        rms = float(np.sqrt(np.mean(value_errors**2)))
        return Samples(inputs, allowed, action, log_chance, *learned), rms

    def _update(self, samples: Samples, rms: float) -> None:
        keys, count = self.parameters, len(samples.action)
        alpha, beta = self.now(keys.learning_rate), self.now(keys.entropy)
        # π and V share their hidden layers. With A standardised and V's error measured against its
        # usual size, neither swamps the other, however much the costs fall as it learns.
        kappa = 2 * rms + 1e-8
        for _ in range(keys.epochs):
            for rows in np.array_split(self.rng.permutation(count), -(-count // keys.batch_size)):
                batch = Samples._make(part.take(rows, axis=0) for part in samples)
                with self.blas.limit(limits=1):
                    gradients = gradient_of(self.network, batch, keys.clip, beta, kappa)
                self.updates += 1
                for parts in zip(self.network, gradients, self.moments, strict=True):
                    adam(*parts, alpha, int(self.updates[0]))

    def _outputs(self, observation: Floats) -> Floats:
        with self.blas.limit(limits=1):
            return forward(self.network, observation.astype(np.float32, copy=False))[-1]

    def notes(self) -> Data:
        return {"values": np.exp(self.log_pi[:, 0], dtype=float)}

    def layouts(self) -> dict[str, Layout]:
        inputs = [(each.name, each.size) for each in self.spec.observation]
        return {"network": Layout(inputs, self.spec.action_names)}
