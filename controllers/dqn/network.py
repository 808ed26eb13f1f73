"""The network of `dqn`: layers of rectified linear units, their gradient, and Adam.

A layer is one matrix, with a row of weights for each input and a last row of biases.
"""

import numpy as np

from robosim.arrays import Floats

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
