"""Spreads a study's batches over this machine's cores, or over a Dask cluster."""

from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack

from robosim.client.processes import WAKING_SECONDS, Child, Ended, Link
from robosim.errors import BadInput, Failure
from robosim.shell import command_line
from robosim.studies.batches import Result, Work, attempt

CONNECT_SECONDS = 10

Arrivals = Generator[tuple[Work, Result], None, None]


def run_locally(batches: list[Work], workers: int) -> Arrivals:
    """Yield results as they come. A worker has one batch at a time, so a crash loses only that."""
    waiting = batches[::-1]
    busy: dict[Future, tuple[Work, Child]] = {}
    idle: list[Child] = []
    with ThreadPoolExecutor(workers) as threads, ExitStack() as children:
        try:
            while waiting or busy:
                while waiting and len(busy) < workers:
                    child = idle.pop() if idle else children.enter_context(_start_worker())
                    work = waiting.pop()
                    busy[threads.submit(_result_of, work, child)] = work, child
                for future in wait(busy, WAKING_SECONDS, FIRST_COMPLETED).done:
                    work, child = busy.pop(future)
                    if (result := future.result()) is not None:
                        idle.append(child)
                    yield work, result or "its process died, perhaps for lack of memory"
        finally:
            for _, child in busy.values():
                child.process.terminate()


def _start_worker() -> Child:
    return Child(f"{__name__}:serve", OPENBLAS_NUM_THREADS="1")


def _result_of(work: Work, child: Child) -> Result | None:
    """Return None if the worker has died."""
    child.send(work)
    reply = child.receive()
    return None if isinstance(reply, Ended | Failure) else reply


def serve(link: Link) -> None:
    """Be a worker: answer each batch with its result."""
    while not isinstance(work := link.receive(), Ended):
        link.send(attempt(work))


def run_on_cluster(batches: list[Work], address: str, say: Callable[[str], None]) -> Arrivals:
    """Yield results as they come. Dask gives a dead worker's batch to another."""
    try:
        import distributed
    except ImportError as error:
        raise Failure(f'--cluster needs Dask ({error}): pip install "dask[distributed]"') from None
    try:
        security = distributed.Security().get_connection_args("client")
    except OSError as error:
        raise BadInput(f"--cluster: cannot read Dask's certificate: {error}") from None
    if address.startswith("tls://") and not security["ssl_context"]:
        raise BadInput(f"--cluster {address}: set DASK_CONFIG to a file that names a certificate")
    if security["require_encryption"] and not address.startswith("tls://"):
        raise BadInput(f"--cluster {address}: Dask is set to require a tls:// address")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError:
        raise BadInput(f"--cluster {address}: write an address such as tls://host:8786") from None
    except OSError:
        raise Failure(
            f"no scheduler answers at {address}; is `dask scheduler` running, and does it have "
            "the same certificate?"
        ) from None
    with client:
        if not client.nthreads():
            flags = "--nthreads 1 --dashboard-address 127.0.0.1:0"
            say(f"Waiting for a worker. To start one: dask worker {command_line(address)} {flags}")
        futures = {
            client.submit(attempt, work, key=f"robosim-{work.key}"): work for work in batches
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = "every worker that tried it died"
            except Exception as error:
                raise Failure(f"the cluster at {address} failed: {error}") from None
            future.release()
            yield futures[future], result
