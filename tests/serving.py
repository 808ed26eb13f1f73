"""Real services with chosen flags, and a client that is nothing but a REQ socket."""

import json
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgspec
import psutil
import zmq
from driving import ROBOSIM, WINDOWS


@dataclass
class Served:
    address: str
    process: psutil.Process

    def family(self):
        return [self.process, *self.process.children(recursive=True)]


@contextmanager
def serving(*flags, bind="tcp://127.0.0.1:0", prefix=(), **options):
    command = [*prefix, *ROBOSIM, "serve", "--bind", bind, *map(str, flags)]
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE, **options) as process:
        try:
            yield Served(process.stdout.readline().split()[-1], psutil.Process(process.pid))
        finally:
            process.terminate()


def workers_of(service):
    """Return a service's workers, the checker first. Its fork server, if any, is their parent."""
    parents = [service] if WINDOWS else service.children()
    workers = [worker for parent in parents for worker in pythons_of(parent)]
    return sorted(workers, key=lambda worker: (worker.create_time(), worker.pid))


def pythons_of(process):
    """Return a process's children, less the one that keeps its console on Windows."""
    children = process.children()
    return [child for child in children if not (WINDOWS and "conhost" in child.cmdline()[0])]


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def plain(address, kind=zmq.REQ, seconds=60):
    with zmq.Context.instance().socket(kind) as socket:
        socket.linger, socket.rcvtimeo = 0, round(1000 * seconds)
        socket.connect(address)
        yield socket


def ask(socket, request):
    """Send a table as JSON, or bytes as they are. Return the reply, in whichever form it has."""
    socket.send(request if isinstance(request, bytes) else json.dumps(request).encode())
    reply = socket.recv()
    assert b"no_physics" not in reply, reply
    return json.loads(reply) if reply.startswith(b"{") else msgspec.msgpack.decode(reply)
