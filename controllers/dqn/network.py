"""The network of `dqn`: layers of rectified linear units, their gradient, Adam, and its policy.

A layer is one matrix, with a row of weights for each input and a last row of biases. Exports
hold a copy of this module, so it needs only numpy.
"""

from dataclasses import dataclass

import numpy as np

from robosim.abstraction.network_inputs import NetworkInputs
from robosim.arrays import Array, Flags, Floats, Ints
from robosim.learning.policy import BatchPolicy, Step, Uniform, View

Layers = list[Floats]


def initialise(layers: Layers, rng: np.random.Generator) -> None:
    """Draw weights that keep the signal's size from layer to layer (He et al., 2015).

    The last layer's are small, so that all values begin near 0.
    """
    for layer in layers:
        weights = layer[:-1]
        weights[:] = rng.normal(0, np.sqrt(2 / len(weights)), weights.shape)
    layers[-1] *= 0.1


def forward(layers: Layers, inputs: Floats) -> list[Floats]:
    """Return what each layer takes in, and then the outputs. Each has a row for each input row."""
    activations = [inputs]
    for layer in layers:
        sums = activations[-1] @ layer[:-1] + layer[-1]
        activations.append(sums if layer is layers[-1] else np.maximum(sums, 0))
    return activations


def backward(layers: Layers, activations: list[Floats], slopes: Floats) -> Layers:
    """Return the gradient of a loss, given `forward`'s activations and its slope in each output."""
    gradient = []
    for layer, inputs in zip(layers[::-1], activations[-2::-1], strict=True):
        gradient.append(np.vstack([inputs.T @ slopes, slopes.sum(axis=0)]))
        if layer is not layers[0]:
            slopes = (slopes @ layer[:-1].T) * (inputs > 0)
    return gradient[::-1]


def adam(
    theta: Floats,
    gradient: Floats,
    moments: Floats,
    alpha: float,
    t: int,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
) -> None:
    """Move the weights θ by Adam's step number `t` down a gradient (Kingma & Ba, 2015).

    `moments` holds m and v, the running means of the gradient and of its square. They begin at 0,
    which dividing by 1 − βᵗ makes up for.
    """
    m, v = moments
    m += (1 - beta1) * (gradient - m)
    v += (1 - beta2) * (gradient * gradient - v)
    theta -= alpha / (1 - beta1**t) * m / (np.sqrt(v / (1 - beta2**t)) + epsilon)


@dataclass(eq=False)
class NetworkPolicy(BatchPolicy):
    """Takes the action that a network values most, given the latest few observations."""

    inputs: NetworkInputs
    scales: Floats  # for each learner, as `NetworkInputs.encode` takes them
    networks: list[Layers]  # each learner's
    learner: Ints  # which one each copy belongs to
    depth: int  # how many observations it sees
    masked: bool

    def __post_init__(self) -> None:
        copies, actions = len(self.learner), self.networks[0][-1].shape[1]
        self.copies_of = {n: np.flatnonzero(self.learner == n) for n in np.unique(self.learner)}
        self.frames: Array = np.zeros((copies, self.depth, len(self.inputs.names)), np.float32)
        self.values, self.starting = np.zeros((copies, actions)), np.ones(copies, bool)

    def choose(self, view: View, uniform: Uniform) -> Ints:
        self.frames = self.frames_with(view, self.starting)
        for learner, copies in self.copies_of.items():
            self.values[copies] = self.action_values(learner, self.frames[copies])
        return best_of(self.values, self.allowed(view))

    def observe(self, step: Step) -> None:
        self.starting = step.ended

    def frames_with(self, view: View, starting: Flags | None = None) -> Floats:
        """Return the frames with a view as the first. An episode's first view fills them all."""
        frame = self.inputs.measure(view.observation)[:, None]
        frames = np.concatenate([frame, self.frames[:, :-1]], axis=1)
        return frames if starting is None else np.where(starting[:, None, None], frame, frames)

    def action_values(self, learner: int, frames: Floats) -> Floats:
        """Return Q(s, ·) for each row of frames, in units of the scaled reward."""
        return forward(self.networks[learner], self.encoded(learner, frames))[-1]

    def encoded(self, learner: int, frames: Floats) -> Floats:
        return self.inputs.encode(frames, self.scales[learner]).reshape(len(frames), -1)

    def allowed(self, view: View) -> Flags:
        return view.allowed if self.masked else np.ones_like(view.allowed)

    def afresh(self) -> "NetworkPolicy":
        return NetworkPolicy(
            self.inputs, self.scales, self.networks, self.learner, self.depth, self.masked
        )

    def features(self, observation: Floats) -> Floats:
        return self.inputs.measure(observation)


def best_of(values: Floats, allowed: Flags) -> Ints:
    return np.where(allowed, values, -np.inf).argmax(axis=1)
