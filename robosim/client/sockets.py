"""The client's socket."""

from os.path import expanduser
from pathlib import Path

import zmq

from robosim.client.protocol import DEFAULT_ADDRESS
from robosim.errors import BadInput


def open_socket(address: str, keys: str | Path | None, patience: float) -> zmq.Socket[bytes]:
    """Return a DEALER socket on which no send or receive waits longer than `patience` seconds."""
    options = _curve_options(Path(expanduser(keys))) if keys else {}
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    for option, key in options.items():
        socket.set(option, key)
    socket.linger = 0
    socket.immediate = 1  # never queue a request for a service that is not there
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
