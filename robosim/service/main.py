"""Starts a service. This loads little, so that the workers' libraries can begin to load at once."""

import gc
import multiprocessing
import multiprocessing.forkserver
import multiprocessing.util
import os
import signal
import socket
import tempfile
from typing import TYPE_CHECKING

from robosim.client.private import ServiceOptions
from robosim.client.processes import Link
from robosim.phrasing import at_shell

if TYPE_CHECKING:
    from robosim.service.server import Service

LONGEST_FOLDER = 64  # bytes. A socket's path has at most 103, and the fork server adds 32


def open_service(options: ServiceOptions) -> "Service":
    """Return a service that is listening, and has yet to be run."""
    _start_fork_server()
    from robosim.service.admission import Limits, Offer
    from robosim.service.port import ServicePort
    from robosim.service.server import Service

    offer = Offer(options.scenes, device=options.device, key=options.operator_key, gym=options.gym)
    limits = Limits(
        options.max_worlds, options.max_memory, options.workers, options.patience, options.grace
    )
    return Service(ServicePort(options.bind, options.keys), offer, limits, options.operator_key)


@at_shell()  # each client puts the errors that it gets in its own terms
def serve(link: Link, options: ServiceOptions) -> None:
    """Be a `ServiceProcess`: tell the parent our address, and serve until we are interrupted."""
    gc.set_threshold(20_000)  # importing makes many objects, and almost no garbage
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # where Bullet writes its warnings
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    service = open_service(options)
    from zmq import POLLIN  # only now that the fork server is under way

    # An interrupt writes to this socket, and so wakes the service from its poll.
    alarm, woken = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno(), warn_on_full_buffer=False)
    service.poller.register(woken.fileno(), POLLIN)
    link.send(service.port.address)
    try:
        service.run(lambda: False)
    finally:
        signal.set_wakeup_fd(-1)
        gc.freeze()  # or Python would spend longer on leaving than the service does


def _start_fork_server() -> None:
    """Have workers forked from a process that has loaded preload.py, where the system can fork."""
    # Workers need no threads, and must not import from the folder that the user is in.
    os.environ.update(OPENBLAS_NUM_THREADS="1", PYTHONSAFEPATH="1")
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return
    multiprocessing.set_start_method("forkserver", force=True)
    multiprocessing.set_forkserver_preload(["robosim.service.preload"])
    if len(os.fsencode(usual := tempfile.gettempdir())) > LONGEST_FOLDER:
        tempfile.tempdir = "/tmp"
        multiprocessing.util.get_temp_dir()  # made once, for this user alone, and remembered
        tempfile.tempdir = usual
    multiprocessing.forkserver.ensure_running()
