"""The observation as a neural network takes it: every number, at a size of about 1.

Exports hold a copy of this module, so it needs only numpy.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from robosim.abstraction.declaration import Field
from robosim.abstraction.fields import PLACES, Fields
from robosim.arrays import Floats, Ints
from robosim.errors import BadInput, unknown

MOST_BEAMS = 36  # neighbours in a denser scan share an input
MOST_VALUES = 1000  # of a whole number that has an input for each; with more it is scaled instead
MAX_INPUTS = 4096
INPUT_SCALES = "input scales"  # the table in which a run keeps what `scales_of` found


@dataclass(eq=False)
class NetworkInputs:
    """`measure` picks a row of numbers from each observation, and `encode` makes inputs of rows.

    A lidar gives the body's radius over each range, so that what is near looms large. With one, the
    robot's place is left out, since a floor need not be the same next time.
    """

    observation: Iterable[Field]
    ignore: Sequence[str] = ()
    most: int | None = None  # leaves out later numbers, such as a delay's, that a run never had

    def __post_init__(self) -> None:
        self.fields, ignore, most = Fields(self.observation), self.ignore, self.most
        used = [field for field in self.fields.by_name.values() if field.name not in ignore]
        self.lidar = next((field for field in used if field.angles), None)
        self.names: list[str] = []
        if self.lidar:
            groups = np.array_split(np.arange(self.lidar.size), min(self.lidar.size, MOST_BEAMS))
            self.first_beams = np.array([group[0] for group in groups])  # of each input
            degrees = np.degrees(self.lidar.angles)
            self.names += [f"range at {round(degrees[group].mean())}°" for group in groups]
            used = [field for field in used if field is not self.lidar and field.name not in PLACES]
        every = np.arange(self.fields.width)
        others = [(field, n) for field in used for n in range(field.size)]
        others = others[: None if most is None else max(0, most - len(self.names))]
        self.columns = [
            int(np.ravel(every[self.fields.column(field.name)])[n]) for field, n in others
        ]
        # A whole number becomes an input for each of its values, of which one is 1.
        self.values = {
            place: np.arange(field.low, field.high + 1)
            for place, (field, _) in enumerate(others, len(self.names))
            if field.discrete and field.high - field.low < MOST_VALUES
        }
        if sum(len(values) - 1 for values in self.values.values()) + len(others) > MAX_INPUTS:
            self.values = {}  # with so many, as in a picture, all are scaled instead
        self._others = [field for field, _ in others]
        self.seen = {field.name for field in (self.lidar, *self._others) if field}
        self.names += [f"{field.name} {n}" if field.size > 1 else field.name for field, n in others]
        self.real = [place for place in range(len(self.names)) if place not in self.values]
        self.width = len(self.real) + sum(map(len, self.values.values()))
        if not 0 < self.width <= MAX_INPUTS:
            raise BadInput(
                f"a network takes 1 to {MAX_INPUTS:,} inputs, and this scene gives {self.width:,}; "
                "`ignore` lists the fields to leave out"
            )

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that is not a field's."""
        if strays := [name for name in names if name not in self.fields]:
            raise unknown("observation field", strays[0], self.fields.by_name)

    def measure(self, observation: Floats) -> Floats:
        observation = self.fields.mended(observation)
        rows = observation[:, self.columns]
        if lidar := self.lidar:
            ranges = self.fields.read(observation, lidar.name)
            nearest = np.minimum.reduceat(ranges, self.first_beams, axis=1)
            rows = np.hstack([lidar.radius / np.maximum(nearest, lidar.radius / 2), rows])
        if not np.isfinite(rows).all():
            name = self.names[np.argwhere(~np.isfinite(rows))[0, 1]]
            raise BadInput(f"'{name}' is NaN or infinite, which a network cannot take")
        return rows.astype(np.float32)

    def mirror(self) -> tuple[Ints, Floats]:
        """Return where each number of a row's mirror image comes from, and its sign."""
        for field in self._others:
            if field.name in PLACES or (
                field.size > 1 and not (field.odd or field.name.startswith("pending"))
            ):
                raise BadInput(f"mirror is true, but '{field.name}' has no known mirror image")
        beams = len(self.names) - len(self.columns)
        if (lidar := self.lidar) and (lidar.mount[1] or abs(sum(lidar.angles)) > 1e-6):
            raise BadInput("mirror is true, but the lidar does not see both sides alike")
        places = np.zeros(self.fields.width)  # counted from 1, so that each can have a sign
        places[self.columns] = 1 + np.arange(beams, len(self.names))
        image = np.append(np.arange(beams, 0, -1), self.fields.mirrored(places)[self.columns])
        return np.abs(image).astype(np.int64) - 1, np.sign(image).astype(np.float32)

    def scales_of(self, rows: Floats) -> Floats:
        """Return each number's mean and deviation, as two rows. One that never varied gets 1."""
        deviations = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0, dtype=float), 1.0)
        return np.array([rows.mean(axis=0, dtype=float), deviations])

    def encode(self, rows: Floats, scales: Floats) -> Floats:
        """Return the inputs of the real numbers, and then those of the whole ones.

        A number z deviations from its mean gives ±log(1 + |z|), so a rare one swamps no other.
        """
        z = (rows - scales[0]) / scales[1]
        scaled = np.sign(z) * np.log(1 + np.abs(z))
        if not self.values:
            return scaled
        whole = [rows[..., place, None] == values for place, values in self.values.items()]
        return np.concatenate([scaled[..., self.real], *whole], axis=-1)
