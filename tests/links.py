"""Bad network links, as relays on loopback."""

import select
import socket
import threading
import time
from contextlib import contextmanager, suppress


@contextmanager
def flaky_link(address, cut_every):
    """Relay TCP on loopback, but now and then swallow a reply and hang up."""
    cuts = []

    def relay():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as near, socket.create_connection(service) as far:
                    replies = 0
                    while data := (end := select.select([near, far], [], [])[0][0]).recv(2**16):
                        if (replies := replies + (end is far)) == cut_every:
                            cuts.append(data)
                            break
                        (near if end is far else far).sendall(data)

    service = ("127.0.0.1", int(address.rpartition(":")[2]))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", cuts


@contextmanager
def slow_link(address, bytes_a_second):
    """Relay one TCP connection on loopback at a limited rate. Count the bytes each way."""
    carried = {"requests": 0, "replies": 0}

    def pump(source, sink, way):
        with suppress(OSError):
            while data := source.recv(2**14):
                carried[way] += len(data)
                time.sleep(len(data) / bytes_a_second)
                sink.sendall(data)

    def relay():
        with listener.accept()[0] as near, socket.create_connection(service) as far:
            threading.Thread(target=pump, args=(far, near, "replies"), daemon=True).start()
            pump(near, far, "requests")

    service = ("127.0.0.1", int(address.rpartition(":")[2]))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", carried
