"""The building as a world. An episode is an hour's traffic, and a step is one car's choice."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.arrays import Array, Data, Floats, Ints
from robosim.checking import Share
from robosim.kinds.lifts.building import (
    CAR,
    CLOCK,
    NO_ACTION,
    PERSON,
    QUEUE,
    TRAIL,
    Building,
    State,
    advance,
    observation_fields,
)
from robosim.world.scene import NUMBER_MEGABYTES, Scene
from robosim.world.world import OUTCOMES, RUNNING, Advance, Traits, World

PERIOD = 300.0  # seconds for which each rate of arrivals holds
MOST_PEOPLE = 20_000  # that an episode may expect
DELIVERED = len(OUTCOMES)
FIGURES = {
    "mean_wait": "s",
    "mean_squared_wait": "s²",
    "mean_system_time": "s",
    "share_over_60": "share of waits over 60 s",
}

Rate = Annotated[float, Meta(ge=0, le=1000)]
Time = Annotated[float, Meta(ge=0, le=60)]


class LiftsScene(Scene, frozen=True, kw_only=True):
    floors: Annotated[int, Meta(ge=3, le=60)] = 10  # with the lobby
    cars: Annotated[int, Meta(ge=1, le=16)] = 4  # lifts, each in a shaft of its own
    capacity: Annotated[int, Meta(ge=1, le=60)] = 20  # people in a car
    floor_time: Annotated[float, Meta(ge=0.2, le=60)] = 1.45  # seconds for a floor, at full speed
    stop_time: Time = 7.19  # seconds that a stop adds: half before people move, and half after
    turn_time: Time = 1.0  # seconds that a change of direction adds
    # For each five minutes, the mean number who come to each upper floor to go to the lobby.
    down_traffic: Annotated[tuple[Rate, ...], Meta(min_length=1, max_length=48)] = (
        *(1.0, 2.0, 4.0, 4.0, 18.0, 12.0),
        *(8.0, 7.0, 18.0, 5.0, 3.0, 2.0),
    )
    interfloor: Share = 0.05  # further trips down, to any lower floor, for each of those
    up_traffic: Rate = 0.0  # the mean number who come to the lobby each minute

    def __post_init__(self) -> None:
        if not 0 < (people := self.rates.sum()) <= MOST_PEOPLE:
            raise ValueError(
                f"down_traffic and up_traffic bring {people:,.0f} people to these floors; they "
                f"must bring some, and at most {MOST_PEOPLE:,}"
            )

    @property
    def rates(self) -> Floats:
        """Each period's mean arrivals, in three rows: for the lobby, any lower floor, and up."""
        down = np.array(self.down_traffic) * (self.floors - 1)
        up = np.full_like(down, self.up_traffic * PERIOD / 60)
        return np.array([down, self.interfloor * down, up])

    @property
    def most_people(self) -> int:
        """A number of arrivals that chance will never pass."""
        return math.ceil(self.rates.sum() + 10 * math.sqrt(self.rates.sum()) + 20)

    def brisk(self, copies: int) -> bool:
        return copies <= 32

    def megabytes(self, copies: int) -> float:
        numbers = 2 * (6 * self.floors + 5 * self.cars) + TRAIL * self.cars
        each = self.most_people * PERSON.itemsize / 1e6 + numbers * NUMBER_MEGABYTES
        return super().megabytes(copies) + copies * each


def draw_people(scene: LiftsScene, rng: np.random.Generator) -> Array:
    """Return an episode's people. All chance is here, so every policy meets the same."""
    counts, upper = rng.poisson(scene.rates), scene.floors - 1
    trip, period = np.divmod(np.arange(counts.size).repeat(counts.ravel()), counts.shape[1])
    floor = rng.integers(upper, size=len(trip))
    lower = rng.integers(1 + floor)
    people = np.zeros(len(trip), PERSON)
    people["arrived"] = PERIOD * (period + rng.random(len(trip)))
    people["origin"] = np.choose(trip, [1 + floor, 1 + floor, 0])
    people["destination"] = np.choose(trip, [0, lower, 1 + floor])
    # An Erlang time of order 20, with a mean of a second.
    people["entering"], people["leaving"] = rng.gamma(20, 1 / 20, (2, len(trip))).clip(0.6, 6)
    return people


class LiftsWorld(World):
    """A step costs what it adds to the squared waits, over the number of the episode's people.

    So the return is minus the mean squared wait. An episode starts with the building empty and the
    cars spread out, and ends when all are delivered. A wait ends as the person starts to board.
    """

    def __init__(self, scene: LiftsScene, test: LiftsScene, copies: int) -> None:
        floors, cars, self.scene = scene.floors, scene.cars, scene
        traits = Traits(
            observation=observation_fields(floors, cars),
            action_names=("pass", "stop"),
            step_limit=scene.most_people * (floors + cars) // 3,  # for one that never stops
            outcomes=(*OUTCOMES, "all delivered"),
            successes=(),
            details={"durations": True},
            figures=FIGURES,
        )
        super().__init__(scene, copies, traits)
        self.building = Building(scene.capacity, scene.floor_time, scene.stop_time, scene.turn_time)
        self.state = State(
            np.zeros(copies, CLOCK),
            np.zeros((copies, scene.most_people), PERSON),
            np.zeros((copies, floors), QUEUE),
            np.zeros((copies, cars), CAR),
            np.zeros((copies, cars, scene.capacity), np.int32),
            np.zeros((copies, cars, TRAIL, 2)),
        )
        self._width = sum(field.size for field in traits.observation)
        self._charged = np.zeros(copies)  # the squared waits that rewards have counted

    def begin(self, copies: Ints) -> Floats:
        clock, _, _, cars, _, trails = self.state
        clock[copies], cars[copies], self._charged[copies] = 0, 0, 0
        top = self.scene.floors - 1
        round_trip = 2 * top * np.arange(self.scene.cars) // self.scene.cars  # floors gone
        cars["floor"][copies] = top - abs(top - round_trip)
        cars["direction"][copies] = round_trip < top
        trails[copies, ..., 0], trails[copies, ..., 1] = 0, cars["floor"][copies, :, None]
        for copy in copies.tolist():
            self._admit(copy, draw_people(self.scene, self.streams.generator(copy)))
        return self._run(copies, np.full(len(copies), NO_ACTION))[0]

    def _admit(self, copy: int, people: Array) -> None:
        """Put an episode's people in their queues, ahead of their arrival."""
        people = people[: self.state.people.shape[1]]
        people["boarded"] = people["delivered"] = np.inf
        people = people.take(np.lexsort([people["arrived"], people["origin"]]))
        self.state.people[copy, : len(people)], queues = people, self.state.queues[copy]
        sizes = np.bincount(people["origin"], minlength=len(queues))
        queues["end"] = sizes.cumsum()
        queues["head"] = queues["end"] - sizes
        queues["since"] = np.inf
        queues["since"][sizes > 0] = people["arrived"][queues["head"][sizes > 0]]
        self.state.clock["people"][copy] = self.state.clock["undelivered"][copy] = len(people)

    def _run(self, copies: Ints, actions: Ints) -> tuple[Array, Floats]:
        rows, squares = np.zeros((len(copies), self._width), np.float32), np.empty(len(copies))
        advance(self.building, self.state, copies, actions, rows, squares)
        return rows, squares

    def advance(self, control: Array) -> Advance:
        clock, began = self.state.clock, self.state.clock["now"].copy()
        observation, squares = self._run(np.arange(self.copies), control)
        reward = (self._charged - squares) / np.maximum(clock["people"], 1)
        self._charged, self.durations = squares, clock["now"] - began
        return Advance(
            observation, reward, reward, np.where(clock["undelivered"], RUNNING, DELIVERED)
        )

    def _arrived(self, copy: int) -> tuple[Array, Floats, float]:
        """Return the people who have come so far, their waits so far, and the time."""
        now, count = self.state.clock[["now", "people"]][copy].item()
        people = self.state.people[copy, :count]
        people = people[people["arrived"] <= now]
        return people, np.minimum(people["boarded"], now) - people["arrived"], now

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        people, waits, now = self._arrived(copy)
        left = np.where(np.isfinite(people["delivered"]), people["delivered"], now)
        each = waits, waits**2, left - people["arrived"], waits > 60
        return {
            name: (float(values.sum()), len(people))
            for name, values in zip(FIGURES, each, strict=True)
        }

    def scenery(self) -> Data:
        keys = "floors", "cars", "capacity", "floor_time"
        return {key: getattr(self.scene, key) for key in keys}

    def look(self, copy: int) -> Data:
        """It has the cars' trails and the people's times, so that recent moments can be drawn."""
        people, waits, now = self._arrived(copy)
        people, trails = people[people["delivered"] > now - TRAIL], self.state.trails[copy]
        columns = "arrived", "boarded", "delivered", "origin", "car"
        deciding = int(self.state.clock["deciding"][copy])
        return {
            "choosing": (deciding, int(self.state.cars["floor"][copy, deciding])),  # and where
            "time": now,
            "mean_wait": float(waits.mean()) if len(waits) else 0.0,
            "trails": np.array([trail[trail[:, 0].argsort()] for trail in trails]),
            **{name: np.minimum(people[name], 1e9) for name in columns[:3]},
            **{name: people[name].copy() for name in columns[3:]},
        }
