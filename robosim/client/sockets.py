"""A client's ZeroMQ socket, and the way in which both ends wait on theirs."""

import os
import time
from collections.abc import Callable
from os.path import expanduser
from pathlib import Path
from typing import TypeVar

import zmq

from robosim.client.protocol import DEFAULT_ADDRESS
from robosim.errors import BadInput

AWAKE_SECONDS = 0.001  # a controller at full speed asks again within this
CROWDED_SECONDS = 0.1  # for which a waiter only sleeps, once it has found its core in demand

_give_way = getattr(os, "sched_yield", lambda: time.sleep(0))  # Windows has only the second

T = TypeVar("T")


class Waiter:
    """Stays awake for a message that is due at once.

    Waking an idle core takes longer than a small step does, above all in a virtual machine.
    """

    def __init__(self) -> None:
        self._sleeps_until = 0.0
        self._prompt = False  # the last message came soon enough to have been waited for awake

    def wait(self, poll: Callable[[], T], sleep: Callable[[], T]) -> T:
        """Return the first true result of `poll`, or else that of `sleep`, which blocks."""
        began = now = time.perf_counter()
        if self._prompt and now > self._sleeps_until:
            while now < began + AWAKE_SECONDS:
                if found := poll():
                    return found
                _give_way()
                before, now = now, time.perf_counter()
                if now > before + AWAKE_SECONDS:  # another process has had a whole turn
                    self._sleeps_until = now + CROWDED_SECONDS
        found = sleep()
        self._prompt = time.perf_counter() < began + AWAKE_SECONDS
        return found


def open_socket(
    address: str, keys: str | Path | None, patience: float, queues: bool = False
) -> zmq.Socket[bytes]:
    """Return a DEALER socket on which no send or receive waits longer than `patience` seconds.

    Unless it `queues`, it keeps no request for a service that is not there.
    """
    options = _curve_options(Path(expanduser(keys))) if keys else {}
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    for option, key in options.items():
        socket.set(option, key)
    socket.linger = 0
    socket.immediate = not queues
    socket.ipv6 = "[" in address
    socket.reconnect_ivl, socket.reconnect_ivl_max = 20, 500
    socket.sndtimeo = socket.rcvtimeo = round(1000 * patience)
    try:
        socket.connect(address)
    except zmq.ZMQError:
        socket.close()
        raise BadInput(f"{address}: write an address such as {DEFAULT_ADDRESS}") from None
    return socket


def _curve_options(folder: Path) -> dict[int, bytes]:
    from robosim.client.keys import CLIENT_SECRET, SERVICE_KEY, public_key, secret_key

    secret = secret_key(folder / CLIENT_SECRET)
    return {
        zmq.CURVE_SECRETKEY: secret,
        zmq.CURVE_PUBLICKEY: zmq.curve_public(secret),
        zmq.CURVE_SERVERKEY: public_key(folder / SERVICE_KEY),
    }
