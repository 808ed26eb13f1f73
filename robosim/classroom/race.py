"""A test in which the entrants drive in one arena at once, each with a robot of its own.

It is run in heats. A heat lays the arena out, and scores each robot's first trip. Those that have
arrived or collided drive on as traffic, until the last has finished. A layout has as many heats as
there are entrants, who move on by one place after each. So all of them get the same starts and
goals. Where there are more entrants than robots, the last places are to sit the heat out. Where
there are fewer, the arena holds only the entrants' robots.
"""

import itertools
import math
import queue
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from robosim.arrays import Array, Data, Floats
from robosim.classroom.entrants import OK, READY, TESTING, TIMED_OUT, Entrant
from robosim.classroom.referee import VIEW, Rules
from robosim.client.connection import Client, RemoteWorld

WAITING_SECONDS = 5.0  # after which an entrant is told that it is waiting, lest it give up
SILENT_SECONDS = 10.0  # without a command, after which a robot is stopped for good
RESERVE_SECONDS = 1.0  # of lateness that each entrant is forgiven, since any computer can stall
FREE_SHARE = 0.1  # of a step's time. Longer thought counts against an entrant's time limit
PHYSICS_SHARE = 0.25  # of a step's time, that the stated limit allows for the step itself
WAKING_SECONDS = 0.1

Watcher = Callable[[int, Data, list[Entrant]], None]  # is given a heat, a look and who drives


class Driver:
    """An entrant in a race. Its referee's thread calls `step`, and the race's all else."""

    def __init__(self, race: "Race", entrant: Entrant, seconds_left: float) -> None:
        self.entrant, self.seconds_left, self.reserve = entrant, seconds_left, RESERVE_SECONDS
        self.command = np.zeros(len(race.rules.spec.command))  # held until the next arrives
        self.asking = False  # it has sent a command, and has had no reply
        self.told = 0.0  # when it last had one
        self._race, self._replies = race, queue.SimpleQueue[Data | None]()
        self._sent = False
        self._unheard: Data = {}  # what has happened while it was late

    def step(self, control: Array) -> Data | None:
        """After a None, the same step is still under way."""
        if not self._sent:
            motions = self._race.rules.spec.details["motions"]
            command = control[0] if control.ndim == 2 else np.array(motions[control[0]])
            self._race.commands.put((self, command))
        self._sent = True
        with suppress(queue.Empty):
            reply, self._sent = self._replies.get(timeout=WAITING_SECONDS), False
            return reply
        return None

    def take(self, command: Floats) -> None:
        """A command that was chosen before a heat began is only answered, with the heat's start."""
        self.asking = True
        if self._unheard and "outcome" not in self._unheard:
            self._answer()
        else:
            self.command = command

    def start(self, view: Data) -> None:
        self.command, self._unheard, self.told = np.zeros_like(self.command), view, time.monotonic()
        if self.asking:
            self._answer()

    def tell(self, step: Data) -> None:
        """Join a step to those that it has missed. It must hear of an ending, if there was one."""
        old = self._unheard
        if old and ("outcome" not in old or old["outcome"].any()):
            step = old | {key: step[key] for key in VIEW if key in step}
        elif old:
            step["reward"] = step["reward"] + old["reward"]
        self._unheard = step | {"missed": old.get("missed", 0) + (not self.asking)}
        if self.asking:
            self._answer()
        else:
            self.entrant.late += 1

    def finish(self, status: str, reason: str = "") -> None:
        self.entrant.become(status, reason)
        self._replies.put(None)

    def _answer(self) -> None:
        self._replies.put(self._unheard)
        self.asking, self._unheard, self.told = False, {}, time.monotonic()


class Race:
    """All the heats. If `paced`, no step is quicker than on real robots, so people can watch."""

    def __init__(self, rules: Rules, watch: Watcher, paced: bool) -> None:
        self.rules, self._watch, self._paced = rules, watch, paced
        self.commands = queue.SimpleQueue[tuple[Driver, Floats]]()
        self._drivers: dict[Entrant, Driver] = {}

    def enter(self, entrant: Entrant, seconds_left: float) -> Driver:
        entrant.become(READY)
        self._drivers[entrant] = Driver(self, entrant, seconds_left)
        return self._drivers[entrant]

    def most_seconds(self, entrants: int) -> float:
        """Return how long it could take in real time, with any number of entrants up to this."""
        spec, sizes = self.rules.spec, range(1, entrants + 1)
        heats = max(size * self._layouts(size) for size in sizes)
        driving = heats * spec.step_limit * spec.dt * (1 + PHYSICS_SHARE)
        return driving + entrants * (RESERVE_SECONDS + SILENT_SECONDS)

    def run(self, client: Client, entrants: list[Entrant]) -> None:
        """Wait until every entrant has trained or is out, and then race those that are left."""
        while not all(entrant.over or entrant in self._drivers for entrant in entrants):
            time.sleep(WAKING_SECONDS)
        ready = [entrant for entrant in entrants if entrant.status == READY]
        drivers = [self._drivers[entrant] for entrant in sorted(ready, key=lambda one: one.name)]
        if not drivers:
            return
        for entrant in ready:
            entrant.become(TESTING)
        robots = min(len(drivers), self.rules.scene.copies_together)
        rng, heats = np.random.default_rng(self.rules.seed_for("places")), itertools.count()
        with client.open(self.rules.scene, robots) as world:
            for layout in range(self._layouts(len(drivers))):
                order = rng.permutation(len(drivers))  # so that neighbours change too
                for turn in range(len(drivers)):
                    placed = [drivers[number] for number in np.roll(order, turn)[:robots]]
                    self._heat(world, next(heats), layout, placed)
        for driver in drivers:
            driver.finish(OK)

    def _layouts(self, entrants: int) -> int:
        return math.ceil(self.rules.episodes / min(entrants, self.rules.scene.copies_together))

    def _heat(self, world: RemoteWorld, heat: int, layout: int, drivers: list[Driver]) -> None:
        entrants, dt = [driver.entrant for driver in drivers], self.rules.spec.dt
        reply = world.reset(self.rules.seed_for("test"), first=layout * len(drivers), look=True)
        for robot, driver in enumerate(drivers):
            driver.start(_row(reply, robot))
        self._watch(heat, reply["look"], entrants)
        self._collect(drivers, math.inf)  # nobody can be late for the start
        on_first_trip = set(entrants)
        while on_first_trip := {entrant for entrant in on_first_trip if not entrant.over}:
            began = time.monotonic()
            self._collect(drivers, dt)
            if self._paced:
                time.sleep(max(0.0, began + dt - time.monotonic()))
            reply = world.step(command=[driver.command for driver in drivers], look=True)
            self._watch(heat, reply["look"], entrants)
            for robot, driver in enumerate(drivers):
                if not driver.entrant.over:
                    driver.tell(_row(reply, robot))
                if reply["outcome"][robot] and driver.entrant in on_first_trip:
                    on_first_trip.remove(driver.entrant)
                    driver.entrant.results.append(self.rules.result_in(reply, robot))

    def _collect(self, drivers: list[Driver], allowed: float) -> None:
        """Take commands until all have come, or the time that is allowed has passed."""
        began = before = time.monotonic()
        free_until, due = began + FREE_SHARE * self.rules.spec.dt, began + allowed
        while awaited := [each for each in drivers if not (each.asking or each.entrant.over)]:
            left = max(due - before, 0) + max(driver.reserve for driver in awaited)
            if left <= 0 and self.commands.empty():
                break
            with suppress(queue.Empty):
                sender, command = self.commands.get(timeout=min(left, WAKING_SECONDS))
                sender.take(command)
            now = time.monotonic()
            for driver in awaited:
                driver.reserve = max(0.0, driver.reserve - max(0.0, now - max(before, due)))
                driver.seconds_left -= max(0.0, now - max(before, free_until))
                if driver.seconds_left < 0:
                    driver.finish(TIMED_OUT, f"it took more than {self.rules.time_limit:g} s")
                elif now > driver.told + SILENT_SECONDS:
                    driver.finish(TIMED_OUT, f"it sent no command for {SILENT_SECONDS:g} s")
            before = now
        for driver in drivers:
            if driver.entrant.over:
                driver.command = np.zeros_like(driver.command)


def _row(reply: Data, robot: int) -> Data:
    """Return one robot's part of a reply, as if it had a world to itself."""
    arrays = {key: value for key, value in reply.items() if isinstance(value, np.ndarray)}
    return {key: value[robot : robot + 1] for key, value in arrays.items()}
