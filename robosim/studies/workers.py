"""Spreads batches over this machine's cores, or over a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

from robosim.errors import BadInput, Failure
from robosim.studies.batches import Work
from robosim.studies.running import Result, attempt

CONNECT_SECONDS = 10

Arrivals = Generator[tuple[Work, Result], None, None]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(batches: list[Work], workers: int) -> Arrivals:
    """Yield results as they come. Each worker is a pool of one, so a crash loses one batch."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", PYTHONSAFEPATH="1")
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    waiting = batches[::-1]
    busy: dict[Future, tuple[Work, ProcessPoolExecutor]] = {}
    idle: list[ProcessPoolExecutor] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                pool = idle.pop() if idle else ProcessPoolExecutor(1, context, _settle_in)
                work = waiting.pop()
                busy[pool.submit(attempt, work)] = work, pool
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                work, pool = busy.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    yield work, "its process died, perhaps for lack of memory"
                else:
                    idle.append(pool)
                    yield work, future.result()
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.terminate()
        for pool in [*idle, *(pool for _, pool in busy.values())]:
            pool.shutdown()


def _settle_in() -> None:
    """Leave Ctrl-C and standard output to the study, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def follow() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def run_on_cluster(batches: list[Work], address: str, say: Callable[[str], None]) -> Arrivals:
    """Yield results as they come. Dask gives a dead worker's batch to another."""
    try:
        import distributed
    except ImportError as error:
        raise Failure(f"--cluster needs Dask ({error}): pip install 'dask[distributed]'") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError:
        raise BadInput(f"--cluster {address}: write an address such as tcp://host:8786") from None
    except OSError:
        raise Failure(f"no scheduler answers at {address}; is `dask scheduler` running?") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker. To start one: dask worker {address}")
        futures = {client.submit(attempt, it, key=f"robosim-{it.key}"): it for it in batches}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = "every worker that tried it died"
            except Exception as error:
                raise Failure(f"the cluster at {address} failed: {error}") from None
            future.release()
            yield futures[future], result
