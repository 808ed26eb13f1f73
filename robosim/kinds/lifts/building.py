"""A building's cars and people, simulated from one event to the next. Floor 0 is the lobby.

The rules are Crites and Barto's. A car stops for its riders, and does not turn while they would go
on. It does not stop where nobody would get in or out, nor for a call that another car stands at.
An empty car leaves a stop upwards, and runs from end to end of its shaft. At either end it takes
whoever waits. All that is left to choose is whether a car with room stops for a call, or passes.
"""

from typing import Any, NamedTuple

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Floats, Ints
from robosim.compiling import compiled, inlined

DOWN, UP = 0, 1
PASS, STOP, NO_ACTION = 0, 1, -1
TRAIL = 32  # how many of its latest floors a car remembers, for drawing
LATELY = 100.0  # seconds over which the traffic is averaged
NEAR = 3  # floors on each side of a car, whose waits it also observes by their distance
LONGEST = 10.0  # minutes, past which an observed time grows no more


def _record(floats: str, whole: str) -> np.dtype:
    fields = [(name, "f8") for name in floats.split()] + [(name, "i4") for name in whole.split()]
    return np.dtype(fields, align=True)


# `entering` and `leaving` are the seconds that those take. A time that is yet to come is infinite.
PERSON = _record("arrived boarded delivered entering leaving", "origin destination car")
# The people from `head` up to `end` have yet to board, and the first of them arrives at `since`.
QUEUE = _record("since", "head end")
# At the time `due`, a moving car reaches `floor`, and one that stands there has served someone.
CAR = _record("due delay", "floor direction standing turning load floors_run")
# `squares` sums the squared waits that are over. The car `deciding` has met a call.
CLOCK = _record("now squares traffic", "people undelivered deciding")


class Building(NamedTuple):
    """The constants of the cars, as the scene gives them."""

    capacity: int
    floor_time: float
    stop_time: float
    turn_time: float


class State(NamedTuple):
    """All that changes in one building. For a batch, each part has a first axis of copies."""

    clock: Any
    people: Array  # floor by floor, and in each by their arrival
    queues: Array  # one for each floor
    cars: Array
    riders: Ints  # (cars, capacity): people's numbers, of which a car's first `load` count
    trails: Floats  # (cars, TRAIL, 2): a ring of times, and the floors that were reached at them


@inlined
def collects(car: Any) -> bool:
    """Tell whether a car stands open for its floor's queue. Only the lobby's goes up."""
    return car.standing and (car.direction == DOWN or car.floor == 0)


@inlined
def is_calling(state: State, floor: int) -> bool:
    """Tell whether someone waits at a floor, and no car stands there to take them."""
    calling = state.queues[floor].since <= state.clock.now
    if calling:
        for car in state.cars:
            if car.floor == floor and collects(car):
                calling = False
    return calling


@inlined
def set_off(building: Building, state: State, number: int) -> None:
    """Send a car on to the next floor."""
    car = state.cars[number]
    car.due += building.floor_time + (building.turn_time if car.turning else 0.0)
    car.floor += 1 if car.direction == UP else -1
    car.standing = car.turning = False
    car.floors_run += 1
    state.trails[number, car.floors_run % TRAIL, 0] = car.due
    state.trails[number, car.floors_run % TRAIL, 1] = car.floor


@inlined
def stop(building: Building, car: Any, direction: int) -> None:
    """Slow down and open the doors, for those who go in this direction."""
    car.standing, car.turning, car.direction = True, direction != car.direction, direction
    car.due += building.stop_time / 2


@inlined
def reach_floor(building: Building, state: State, number: int) -> bool:
    """Stop or go on, as the rules say. Return True if they leave that to be chosen."""
    car, top, leaving = state.cars[number], len(state.queues) - 1, 0
    for place in range(car.load):
        leaving += state.people[state.riders[number, place]].destination == car.floor
    onwards = UP if car.floor == 0 else DOWN if car.floor == top else car.direction
    call = UP if car.floor == 0 else DOWN
    staying = car.load - leaving
    could_collect = staying == 0 or (call == onwards and staying < building.capacity)
    if could_collect and is_calling(state, car.floor):
        if not leaving and 0 < car.floor < top:
            return True
        stop(building, car, call)
    elif leaving:
        stop(building, car, UP if staying == 0 and car.floor < top else onwards)
    else:
        car.turning, car.direction = onwards != car.direction, onwards
        set_off(building, state, number)
    return False


@inlined
def serve(building: Building, state: State, number: int) -> None:
    """Let one person out of a standing car, or else one in, or else close the doors."""
    car, clock, riders = state.cars[number], state.clock, state.riders[number]
    for place in range(car.load):
        person = state.people[riders[place]]
        if person.destination == car.floor:
            car.due = person.delivered = clock.now + person.leaving
            car.load -= 1
            riders[place] = riders[car.load]
            clock.undelivered -= 1
            return
    queue = state.queues[car.floor]
    if collects(car) and car.load < building.capacity and queue.since <= clock.now:
        person = state.people[queue.head]
        person.boarded, person.car, riders[car.load] = clock.now, number, queue.head
        car.due += person.entering
        car.load += 1
        queue.head += 1
        queue.since = state.people[queue.head].arrived if queue.head < queue.end else np.inf
        clock.squares += (clock.now - person.arrived) ** 2
        clock.traffic += 1 / LATELY
    else:
        car.due += building.stop_time / 2
        set_off(building, state, number)


@compiled(allocates=False)
def run_to_choice(building: Building, state: State, action: int) -> None:
    """Carry out a car's choice. Run until a car has another, or everyone has been delivered."""
    clock, cars, began = state.clock, state.cars, state.clock.now
    if action == STOP and clock.undelivered:
        stop(building, cars[clock.deciding], DOWN)
    elif action == PASS and clock.undelivered:
        set_off(building, state, clock.deciding)
    while clock.undelivered:
        number = 0
        for other in range(1, len(cars)):
            number = other if cars[other].due < cars[number].due else number
        clock.now = cars[number].due
        if cars[number].standing:
            serve(building, state, number)
        elif reach_floor(building, state, number):
            clock.deciding = number
            break
    clock.traffic *= np.exp((began - clock.now) / LATELY)


@inlined
def squared_waits(state: State) -> float:
    """Return the sum of everyone's squared wait, as far as each has gone."""
    total, now = state.clock.squares, state.clock.now
    for queue in state.queues:
        number = queue.head
        while queue.since <= now and number < queue.end and state.people[number].arrived <= now:
            total += (now - state.people[number].arrived) ** 2
            number += 1
    return total


# What the deciding car observes. It knows the buttons and the cars, but not how many people wait,
# nor where they will go. Times are in minutes, so that every number has a size of about 1.


def observation_fields(floors: int, cars: int) -> tuple[Field, ...]:
    return (
        Field("car", "", 0, max(cars - 1, 1), discrete=True),
        Field("rising", "", 0, 1, discrete=True),
        Field("load", "", 0, 1),  # as a share of the capacity
        Field("wait", "min", 0, LONGEST),  # of the call that it has met
        Field("traffic", "1/s", 0, 1),  # people who have lately boarded any car
        Field("longest_below", "min", 0, LONGEST),  # of the other calls to go down
        Field("longest_above", "min", 0, LONGEST),
        Field("calls_below", "", 0, 1),  # as a share of all floors
        Field("calls_above", "", 0, 1),
        Field("empty_below", "", 0, cars),  # how many other cars are rising empty
        Field("empty_above", "", 0, cars),
        Field("near_waits", "min", 0, LONGEST, size=2 * NEAR + 1),  # its own floor's in the middle
        Field("floor", "", 0, 1, size=floors),  # 1 at its own
        Field("calls", "", 0, 1, size=floors),  # to go down
        Field("waits", "min", 0, LONGEST, size=floors),
        Field("falling_room", "", 0, cars, size=floors),  # in the other cars, in whole cars
        Field("rising_room", "", 0, cars, size=floors),
        # These list the cars by their delay, and so this one first.
        Field("car_delays", "min", 0, LONGEST, size=cars),
        Field("car_heights", "", 0, 1, size=cars),  # as a share of the shaft
        Field("car_rising", "", 0, 1, size=cars),
        Field("car_loads", "", 0, 1, size=cars),
        Field("car_standing", "", 0, 1, size=cars),
    )


@inlined
def delay_to(building: Building, state: State, car: Any, floor: int) -> float:
    """Return about how soon a car could take a floor's call down, if it stopped for no other."""
    delay = building.stop_time + building.floor_time if car.standing else car.due - state.clock.now
    if car.direction == UP and car.floor > floor:
        run = 2 * (len(state.queues) - 1) - car.floor - floor
    elif car.direction == UP or car.floor >= floor:
        run = abs(car.floor - floor)
    else:  # by way of the lobby, where each rider takes about a second
        run = car.floor + floor
        delay += building.stop_time + car.load if car.load else 0.0
    return delay + run * building.floor_time


@compiled(allocates=False)
def observe(building: Building, state: State, row: Array) -> None:
    """Fill in a row of zeros, in the order of `observation_fields`."""
    clock, cars, floors = state.clock, state.cars, len(state.queues)
    own, near = cars[clock.deciding], 11 + NEAR
    by_floor = near + NEAR + 1
    by_car = by_floor + 5 * floors
    row[0], row[1], row[2] = clock.deciding, own.direction, own.load / building.capacity
    row[4], row[by_floor + own.floor] = min(clock.traffic, 1.0), 1
    for floor in range(1, floors):
        if is_calling(state, floor):
            wait = min((clock.now - state.queues[floor].since) / 60, LONGEST)
            row[by_floor + floors + floor], row[by_floor + 2 * floors + floor] = 1, wait
            if abs(floor - own.floor) <= NEAR:
                row[near + floor - own.floor] = wait
            if floor != own.floor:
                side = int(floor > own.floor)
                row[5 + side] = max(row[5 + side], wait)
                row[7 + side] += 1 / floors
    row[3] = row[near]
    for car in cars:
        car.delay = delay_to(building, state, car, own.floor)
    own.delay = -1.0
    for number, car in enumerate(cars):
        rank, load = 0, car.load / building.capacity
        for other in range(len(cars)):
            rank += (cars[other].delay, other) < (car.delay, number)
        if rank:
            row[by_floor + (3 + car.direction) * floors + car.floor] += 1 - load
            row[9 + int(car.floor > own.floor)] += car.direction == UP and car.load == 0
            row[by_car + rank] = min(car.delay / 60, LONGEST)
        row[by_car + len(cars) + rank] = car.floor / (floors - 1)
        row[by_car + 2 * len(cars) + rank] = car.direction
        row[by_car + 3 * len(cars) + rank] = load
        row[by_car + 4 * len(cars) + rank] = car.standing


@compiled(allocates=False)
def advance(
    building: Building, batch: State, copies: Ints, actions: Ints, rows: Array, squares: Floats
) -> None:
    """Take some copies to their next choices. Fill in their observations and `squared_waits`."""
    clocks, people, queues, cars, riders, trails = batch
    for place, n in enumerate(copies):
        state = State(clocks[n], people[n], queues[n], cars[n], riders[n], trails[n])
        run_to_choice(building, state, actions[place])
        observe(building, state, rows[place])
        squares[place] = squared_waits(state)
