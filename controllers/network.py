"""The network of `dqn`: layers of rectified linear units, their gradient, and Adam.

A layer is one matrix, with a row of weights for each input and a last row of biases.
"""

import numpy as np

from robosim.arrays import Floats

Layers = list[Floats]

MOMENTUM, MEMORY, TINY = 0.9, 0.999, 1e-6  # Adam's β₁, β₂ and ε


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
    signals = [inputs]
    for layer in layers:
        sums = signals[-1] @ layer[:-1] + layer[-1]
        signals.append(sums if layer is layers[-1] else np.maximum(sums, 0))
    return signals


def backward(layers: Layers, signals: list[Floats], slopes: Floats) -> Layers:
    """Return the gradient of a loss, given `forward`'s signals and its slope in each output."""
    gradient = []
    for layer, taken in zip(layers[::-1], signals[-2::-1], strict=True):
        gradient.append(np.vstack([taken.T @ slopes, slopes.sum(axis=0)]))
        if layer is not layers[0]:
            slopes = (slopes @ layer[:-1].T) * (taken > 0)
    return gradient[::-1]


def adam(layer: Floats, gradient: Floats, moments: Floats, rate: float, updates: int) -> None:
    """Take the `updates`-th step down a gradient (Kingma & Ba, 2015).

    `moments` holds running means of the gradient and of its square. They begin at 0, which the two
    divisions make up for.
    """
    mean, square = moments
    mean += (1 - MOMENTUM) * (gradient - mean)
    square += (1 - MEMORY) * (gradient * gradient - square)
    size = np.sqrt(square / (1 - MEMORY**updates))
    layer -= rate / (1 - MOMENTUM**updates) * mean / (size + TINY)
