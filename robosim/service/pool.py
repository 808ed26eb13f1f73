"""The service's worker processes, the tasks that they are given, and the queue in front of each.

Only the workers import the worlds and numba, so the service itself starts quickly and stays small.
"""

import multiprocessing
import os
import socket
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import zmq

from robosim.client.processes import CLOSED, WorkerPipe
from robosim.client.protocol import RequestId
from robosim.plugins import lazy
from robosim.service.admission import HEAVY_MEGABYTES, Offer, Order
from robosim.service.port import Port
from robosim.world.scene import BULLET_MEGABYTES

SPARE_WORKERS = 2
CLOSING_SECONDS = 5.0  # that a worker is given to cut a real body's motor, and close it
SMALL_BYTES = 3000  # a request that fits in any system's socket buffer, with its id


class Check(NamedTuple):
    """Turn an `open` into an order. A large scene takes a while, so the service does not wait."""

    offer: Offer
    message: bytes
    cores: int  # over which a large world may be spread


class Build(NamedTuple):
    token: str
    order: Order


class Relayed(NamedTuple):
    """A request for an open world."""

    message: bytes
    direct: bool | None = None  # whether its next steps may come directly; None from a viewer


class Divert(NamedTuple):
    """Have a world's steps go by the service's port from now on."""

    token: str


Task = Check | Build | Relayed | Divert


@dataclass(slots=True)
class Job:
    task: Task
    request_id: RequestId
    packed: bool
    done: Callable[[bool, Any], None]  # given whether it succeeded, and the reply


class Worker:
    """At most one small job waits in the pipe behind the one under way.

    So a worker goes straight from one to the next, and the service never blocks on a busy one.
    """

    def __init__(self, port: Port, offer: Offer) -> None:
        ours, theirs = socket.socketpair()
        self.pipe, self.fd = WorkerPipe(ours), ours.fileno()
        self.process = multiprocessing.Process(
            target=lazy("robosim.service.worker:work"),
            args=(theirs, port.address, port.keys, offer, dict(os.environ)),
            daemon=True,
        )
        self.process.start()
        theirs.close()
        self.jobs: deque[Job] = deque()
        self._in_pipe = 0  # how many of the jobs have been sent
        self.busy_since = 0.0
        self.worlds: dict[str, float] = {}  # token → megabytes
        # After physics, a fresh fork takes less memory than this process, so it is not used again.
        self.worn = False

    def take(self, token: str, megabytes: float) -> None:
        self.worlds[token] = megabytes
        self.worn |= megabytes >= BULLET_MEGABYTES

    def submit(self, job: Job) -> None:
        self.jobs.append(job)
        self._feed()

    def collect(self) -> bool:
        """Finish the job whose answer has come. Return False if the worker has died instead."""
        try:
            succeeded, reply = self.pipe.receive()
        except CLOSED:
            return False
        job = self.jobs.popleft()
        self._in_pipe, self.busy_since = self._in_pipe - 1, time.monotonic()
        self._feed()
        job.done(succeeded, reply)
        return True

    def stop(self, patience: float = 0.0) -> None:
        self.pipe.close()
        self.process.join(patience)
        self.process.kill()

    def _feed(self) -> None:
        while self._in_pipe < min(2, len(self.jobs)):
            job = self.jobs[self._in_pipe]
            if not self._in_pipe:
                self.busy_since = time.monotonic()
            elif not (isinstance(job.task, Relayed) and len(job.task.message) < SMALL_BYTES):
                return
            self._in_pipe += 1
            try:
                self.pipe.send((job.task, job.request_id, job.packed))
            except OSError:
                self.process.kill()  # the poller will now find the pipe closed


class Pool:
    def __init__(self, poller: zmq.Poller, port: Port, offer: Offer, shared_workers: int) -> None:
        self.workers: dict[int, Worker] = {}  # by the pipe's file descriptor
        self._poller, self._port, self._shared_workers = poller, port, shared_workers
        self._offer = offer
        self._checker: Worker | None = None
        self._keeper: Worker | None = None

    def checker(self) -> Worker:
        """Return the worker that checks scenes. It holds no worlds, so it delays no step."""
        if self._checker is None:
            self._checker = self._start()
        return self._checker

    def keeper(self) -> Worker:
        """Return the worker that keeps a real body open from one of its worlds to the next."""
        if self._keeper is None:
            self._keeper = self._start()
        return self._keeper

    def keeps_body(self, worker: Worker) -> bool:
        return worker is self._keeper

    def megabytes(self) -> list[float]:
        return [size for worker in self.workers.values() for size in worker.worlds.values()]

    def worker_for(self, megabytes: float) -> Worker:
        """Find a worker for a new world: an empty one if it can, or else the least laden."""
        shared = [
            worker
            for worker in self._hosts()
            if max(worker.worlds.values(), default=0) < HEAVY_MEGABYTES
            and (worker.worlds or not worker.worn)
        ]
        worker = min(shared, key=lambda worker: sum(worker.worlds.values()), default=None)
        may_start = megabytes >= HEAVY_MEGABYTES or len(shared) < self._shared_workers
        return self._start() if worker is None or (worker.worlds and may_start) else worker

    def tidy(self, patience: float, body_wanted: bool = False) -> None:
        """Kill workers that are stuck on a job, and let idle ones go."""
        if (keeper := self._keeper) and not (body_wanted or keeper.worlds or keeper.jobs):
            self.remove(keeper)
        now = time.monotonic()
        for worker in self.workers.values():
            if worker.jobs and now > worker.busy_since + patience:
                worker.process.kill()
        idle = [worker for worker in self._hosts() if not (worker.worlds or worker.jobs)]
        spare = [worker for worker in idle if not worker.worn][:SPARE_WORKERS]
        for worker in idle:
            if worker not in spare:
                self.remove(worker)

    def remove(self, worker: Worker) -> None:
        self._poller.unregister(worker.fd)
        del self.workers[worker.fd]
        if worker is self._checker:
            self._checker = None
        if worker is self._keeper:
            self._keeper = None
            worker.stop(CLOSING_SECONDS)
        else:
            worker.stop()

    def close(self) -> None:
        for worker in list(self.workers.values()):
            self.remove(worker)

    def _hosts(self) -> list[Worker]:
        others = self._checker, self._keeper
        return [worker for worker in self.workers.values() if worker not in others]

    def _start(self) -> Worker:
        worker = Worker(self._port, self._offer)
        self.workers[worker.fd] = worker
        self._poller.register(worker.fd, zmq.POLLIN)
        return worker
