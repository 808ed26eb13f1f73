"""A contest: a thread for each entrant and its referee, the clock, and the standings."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special

from robosim import palette
from robosim.arrays import Data
from robosim.classroom.entrants import (
    FAILED,
    TIMED_OUT,
    WAITING,
    Entrant,
    Keeper,
)
from robosim.classroom.race import Race
from robosim.classroom.referee import LONGEST_FILMED, Referee, Rules, Test, stepped
from robosim.client.connection import Client
from robosim.cores import cores
from robosim.service.lines import LinePort
from robosim.service.port import Port
from robosim.service.seats import SeatPort
from robosim.training.evaluation import wilson_interval

LOOPBACK = "tcp://127.0.0.1:0"
MOST_AT_ONCE = 4  # entrants that train. Their referees share one Python, and so one core
WAKING_SECONDS = 0.1
PARTING_SECONDS = 2.0  # in which an entrant that has finished may hear so, and leave by itself
TIDYING_SECONDS = 5.0  # that are allowed for that, and for ending its processes


class Clip(NamedTuple):
    """One entrant's test episode, or a heat of a race, to be shown."""

    title: str
    looks: list[Data]
    outcome: str = "running"


class _Dismissed(Exception):
    """An entrant is out, so its referee need wait for the service no longer."""


class Contest:
    """A contest on the service at an address. Entrants with no command are students' seats.

    `on_look` is given each step of a race, which then runs no faster than real time.
    """

    def __init__(
        self,
        address: str,
        keys: Path | None,
        rules: Rules,
        entrants: list[Entrant],
        on_look: Callable[[int, Data], None] | None = None,
    ) -> None:
        self.rules, self.entrants, self._on_look = rules, entrants, on_look
        self._address, self._keys = address, keys
        self._race = Race(rules, self._watch_race, paced=on_look is not None)
        self._at_once = min(cores(), MOST_AT_ONCE)
        self._turns, self._closed = threading.Semaphore(self._at_once), threading.Event()
        self._naming = threading.Lock()
        self.first_heat = Clip("The first heat", [])

    @property
    def most_seconds(self) -> float:
        """The longest that it can take. A student has the time limit to join, and then again."""
        programs = sum(bool(entrant.command) for entrant in self.entrants)
        turns = max(math.ceil(programs / self._at_once), 2 if programs < len(self.entrants) else 0)
        race = self._race.most_seconds(len(self.entrants)) if self.rules.race else 0
        return turns * (self.rules.time_limit + TIDYING_SECONDS) + race

    def run(self, on_open: Callable[[], None], on_tick: Callable[[], None]) -> None:
        """Hold the contest. However this ends, all the entrants' processes have ended too."""
        with ExitStack() as stack:
            name, jobs = secrets.token_hex(8), []
            seats = {
                entrant: stack.enter_context(closing(SeatPort(self._address, self._keys, name)))
                for entrant in self.entrants
                if not entrant.command
            }
            on_open()
            threads = stack.enter_context(ThreadPoolExecutor(len(self.entrants) + 1))
            stack.callback(self._close)
            for entrant in self.entrants:
                jobs.append(threads.submit(self._attend, entrant, seats.get(entrant)))
            if self.rules.race:
                jobs.append(threads.submit(self._run_race))
            deadline = time.monotonic() + self.most_seconds
            while not all(entrant.over for entrant in self.entrants):
                for job in wait(jobs, 2 * WAKING_SECONDS, FIRST_EXCEPTION).done:
                    job.result()
                if time.monotonic() > deadline:
                    break
                on_tick()

    def standings(self) -> list[Data]:
        """Return a row for each entrant, best first. Those who tie share a rank."""
        means = {entrant: entrant.means() for entrant in self.entrants if entrant.name}
        by_name = sorted(means, key=lambda entrant: entrant.name)
        rows = []
        for entrant in sorted(by_name, key=means.__getitem__, reverse=True):
            scored = means[entrant][0] >= 0
            rank = 1 + sum(other > means[entrant] for other in means.values())
            rows.append(
                {
                    "rank": rank if scored else None,
                    "name": entrant.name,
                    "status": entrant.status,
                    **_figures(entrant if scored else None, bool(self.rules.spec.successes)),
                    "training_steps": entrant.steps,
                    "earlier_steps": entrant.earlier_steps,
                    "late_steps": entrant.late,
                    "reason": entrant.reason,
                }
            )
        return rows

    def colours(self) -> dict[str, palette.Colour]:
        names = enumerate(entrant.name for entrant in self.entrants)
        return {name: palette.CROWD[number % len(palette.CROWD)] for number, name in names}

    def replay(self, client: Client, row: Data) -> Clip:
        """Play an entrant's first test episode again, by what it did then, to see how it looked."""
        entrant = next(entrant for entrant in self.entrants if entrant.name == row["name"])
        with client.open(self.rules.scene) as world:
            replies = [world.reset(self.rules.seed_for("test"), look=True)]
            replies += [stepped(world, control, look=True) for control in entrant.first_episode]
        outcome = self.rules.spec.outcomes[replies[-1]["outcome"][0]]
        return Clip(f"{row['rank']}. {entrant.name}", [reply["look"] for reply in replies], outcome)

    def _attend(self, entrant: Entrant, seat: SeatPort | None) -> None:
        if seat:
            self._attend_student(entrant, seat)
            return
        with ExitStack() as turn:
            turn.enter_context(self._turns)
            if not entrant.over:
                self._attend_program(entrant, turn.close)

    def _attend_program(self, entrant: Entrant, end_turn: Callable[[], None]) -> None:
        """Each program gets an address of its own, by which alone it is known."""
        with closing(Port(LOOPBACK)) as port, closing(LinePort(LOOPBACK, zeromq=True)) as lines:
            lines.relay_to(port.address)
            with Keeper(entrant, port.address if entrant.python else lines.address) as keeper:
                self._referee(entrant, port, keeper.check, lambda: keeper.stopped, end_turn)

    def _attend_student(self, entrant: Entrant, seat: SeatPort) -> None:
        def check() -> None:
            if seat.left:
                entrant.become(FAILED, "its connection closed before its test was over")

        deadline = time.monotonic() + self.rules.time_limit
        while not (entrant.over or seat.ready_within(WAKING_SECONDS)):
            if time.monotonic() > deadline:
                entrant.become(TIMED_OUT)
        if entrant.over:
            seat.close()
            return
        with self._naming:
            entrant.name = unique(seat.name, {other.name for other in self.entrants})
        self._referee(entrant, seat, check, lambda: False, lambda: None)

    def _referee(
        self,
        entrant: Entrant,
        port: Port | SeatPort,
        check: Callable[[], None],
        has_left: Callable[[], bool],
        end_turn: Callable[[], None],
    ) -> None:
        """Answer an entrant until it is over. A race keeps the clocks of those who are in it."""
        deadline, racing = time.monotonic() + self.rules.time_limit, False

        def enter_race() -> Test:
            nonlocal racing
            racing = True
            end_turn()
            return self._race.enter(entrant, deadline - time.monotonic())

        def goes_on() -> bool:
            check()
            if not racing and time.monotonic() > deadline:
                doing = "it had not begun" if entrant.status == WAITING else "it was still {}"
                words = f"{doing.format(entrant.status)} after {self.rules.time_limit:g} s"
                entrant.become(TIMED_OUT, words)
            return not entrant.over

        def give_up_if_over() -> None:
            if not goes_on():
                raise _Dismissed

        def answer() -> None:
            envelope, frames = port.receive()
            port.send(envelope, referee.answer(frames[0]))

        with Client(self._address, 60, self._keys) as client:
            referee = Referee(client, self.rules, entrant, enter_race)
            client.while_waiting.append(give_up_if_over)
            with suppress(_Dismissed):
                if isinstance(port, SeatPort):
                    answer()  # the request with which the student took the seat
                while goes_on():
                    if port.ready_within(WAKING_SECONDS):
                        answer()
            client.while_waiting.clear()
        parting = time.monotonic() + PARTING_SECONDS
        while not has_left() and (time.monotonic() < parting or self._keeps_seat(entrant)):
            if port.ready_within(WAKING_SECONDS):
                answer()
            check()

    def _keeps_seat(self, entrant: Entrant) -> bool:
        """A student's seat stays theirs to the end, so that they cannot take another."""
        return not (entrant.command or self._closed.is_set())

    def _run_race(self) -> None:
        with Client(self._address, 60, self._keys) as client:
            self._race.run(client, self.entrants)

    def _watch_race(self, heat: int, look: Data, drivers: list[Entrant]) -> None:
        filmed = heat == 0 and len(self.first_heat.looks) < LONGEST_FILMED
        if filmed or self._on_look:
            names, colours = [driver.name for driver in drivers], self.colours()
            look = look | {"names": names, "colours": [colours[name] for name in names]}
        if filmed:
            self.first_heat.looks.append(look)
        if self._on_look:
            self._on_look(heat, look)

    def _close(self) -> None:
        for entrant in self.entrants:
            entrant.become(TIMED_OUT, "the contest ended first")
        self._closed.set()


def unique(name: str, taken: set[str]) -> str:
    names = (name if number == 1 else f"{name} ({number})" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in names if candidate not in taken)


def _figures(entrant: Entrant | None, judged: bool) -> Data:
    """Return the means of an entrant's test, each with its 95% interval over the episodes."""
    names = "success_rate", "success_interval", "mean_return", "return_interval", "mean_steps"
    figures: Data = dict.fromkeys(names) | {"episodes": 0}
    if entrant:
        successes, scores, lengths = np.array(sorted(entrant.results)).T
        count, mean = len(scores), math.fsum(scores) / len(scores)
        figures |= {"episodes": count, "mean_return": mean, "mean_steps": float(lengths.mean())}
        if count > 1:  # Student's t
            half = float(special.stdtrit(count - 1, 0.975) * scores.std(ddof=1) / count**0.5)
            figures["return_interval"] = mean - half, mean + half
        if judged:
            figures["success_rate"] = float(successes.mean())
            figures["success_interval"] = wilson_interval(int(successes.sum()), count)
    return figures
