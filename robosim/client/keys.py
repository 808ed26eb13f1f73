"""CURVE keys: a folder for the service, and a smaller one to hand to each client.

Files are ZeroMQ certificates, which bindings in other languages can read.
"""

import re
import shutil
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from zmq.auth.certs import create_certificates, load_certificate
from zmq.utils import z85

from robosim.errors import BadInput, Failure
from robosim.text import check_name, printable

SERVICE_KEY, SERVICE_SECRET = "service.key", "service.key_secret"
CLIENT_SECRET = "client.key_secret"
ALLOWED, CLIENTS = "allowed", "clients"
OPERATOR = "operator"  # the client whose secret stays in the service's own folder


def make_keys(folder: Path, names: Iterable[str]) -> list[Path]:
    """Give a folder the service's keys if it has none, add clients, and return their folders."""
    homes = {name: folder / CLIENTS / name for name in names}
    new = not (folder / SERVICE_SECRET).exists()
    for name, home in homes.items():
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise BadInput(f"--client {name}: a name has up to 64 letters, digits, dots or dashes")
        check_name(home)
        if name == OPERATOR or home.exists() or (folder / ALLOWED / f"{name}.key").exists():
            raise BadInput(f"--client {name}: {folder} has a key of this name; choose another")
    try:
        if new and folder.exists() and any(folder.iterdir()):
            raise BadInput(f"{folder} holds other files; name a new folder")
        folder.mkdir(0o700, parents=True, exist_ok=True)  # Windows obeys only this way of saying it
        folder.chmod(0o700)
        (folder / ALLOWED).mkdir(exist_ok=True)
        if new:
            _make_pair(folder, "service")
            _enrol(folder, OPERATOR, folder)
        for name, home in homes.items():
            home.mkdir(0o700, parents=True)
            shutil.copy(folder / SERVICE_KEY, home)
            _enrol(folder, name, home)
    except OSError as error:
        raise Failure(f"cannot write {folder}: {error.strerror}") from None
    return list(homes.values())


def public_key(path: Path) -> bytes:
    return _read(path, 0)


def secret_key(path: Path) -> bytes:
    return _read(path, 1)


class AllowList:
    """The keys that may connect. Each connection is checked, so changes need no restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / ALLOWED

    def callback(self, domain: str, key: bytes) -> bool:
        return bool(self.name_of(z85.decode(key)))

    def name_of(self, client_public_key: bytes) -> str:
        """Return the name of a key's file, or nothing if it is not listed."""
        key = z85.encode(client_public_key)
        for path in sorted(self._folder.glob("*.key")):
            with suppress(BadInput):  # one damaged file must not shut everyone out
                if public_key(path) == key:
                    return printable(path.stem)
        return ""


def _make_pair(home: Path, role: str) -> Path:
    public, secret = create_certificates(home, role)
    Path(secret).chmod(0o600)
    return Path(public)


def _enrol(folder: Path, name: str, home: Path) -> None:
    _make_pair(home, "client").rename(folder / ALLOWED / f"{name}.key")


def _read(path: Path, part: int) -> bytes:
    if not path.is_file():
        raise BadInput(
            f"--keys {path.parent}: there is no {path.name} in it; `robosim keygen` makes a folder "
            "for the service, and one for each client"
        )
    with suppress(OSError, ValueError, LookupError, struct.error):
        key = load_certificate(path)[part]
        if key and len(z85.decode(key)) == 32:
            return key
    raise BadInput(f"{path}: this key is damaged or cannot be read; copy it again")
