"""A neural network of rectified linear units, which gives a value for each action."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robosim.abstraction.fields import Fields
from robosim.arrays import Flags, Floats


@dataclass
class Network:
    """A lidar's inputs are the body's radius over each range, and the rest are plain columns."""

    fields: Fields
    lidar: str  # its field's name, if there is one
    first_beams: list[int]  # of the neighbours that share each input
    columns: list[int]
    wholes: list[tuple[int, Floats]]  # the places of whole numbers, with an input for each value
    means: Floats
    deviations: Floats
    frames: int  # how many of the latest observations it sees
    layers: list[Floats]  # each has a row of weights for each input, and a last row of biases

    def __post_init__(self) -> None:
        self.seen: list[Floats] = []  # the latest first

    def __call__(self, observation: Floats, allowed: Flags, best: Callable) -> int:
        frame = self.inputs(observation[0])
        self.seen = [frame, *self.seen[:-1]] if self.seen else [frame] * self.frames
        signal = np.concatenate(self.seen)
        for layer in self.layers:
            values = signal @ layer[:-1] + layer[-1]
            signal = np.maximum(values, 0)
        return int(np.where(allowed, values, -np.inf).argmax())

    def inputs(self, observation: Floats) -> Floats:
        row = observation[self.columns]
        if self.lidar:
            radius, ranges = (
                self.fields[self.lidar].radius,
                self.fields.read(observation, self.lidar),
            )
            nearest = np.minimum.reduceat(ranges, self.first_beams)
            row = np.append(radius / np.maximum(nearest, radius / 2), row)
        z = (row.astype(np.float32) - self.means) / self.deviations
        real = np.delete(np.sign(z) * np.log(1 + np.abs(z)), [place for place, _ in self.wholes])
        return np.concatenate([real, *(row[place] == values for place, values in self.wholes)])
