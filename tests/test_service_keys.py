"""CURVE: who gets in, and who gets nothing."""

import shutil
from pathlib import Path

import pytest
from driving import robosim, robosim_json
from serving import serving

from robosim.client.connection import Client, Unreachable
from robosim.client.keys import make_keys
from robosim.errors import BadInput
from robosim.service.port import Port


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    guest = str(Path("keys/clients/guest"))
    assert robosim_json("keygen", cwd=home) == {"keys": "keys", "clients": [guest]}
    return home / "keys"


@pytest.fixture(scope="module")
def locked(keys):
    with serving("--keys", keys) as service:
        yield service.address


def gets_in(address, keys, timeout):
    with Client(address, timeout, keys) as client:
        try:
            return client.request({"op": "list"})["ok"]
        except Unreachable as error:
            assert "`keys`" in str(error)
            return False


def test_a_listed_client_and_the_operator_get_in(locked, keys):
    for folder in (keys / "clients" / "guest", keys):
        with Client(locked, 60, folder) as client:
            assert client.open("cliff").reset()["state"][0] == 36


@pytest.mark.slow
def test_a_plain_client_and_an_unlisted_key_get_nothing(locked, keys, tmp_path):
    (stranger,) = make_keys(tmp_path, ["stranger"])
    shutil.copy(keys / "service.key", stranger)
    assert not gets_in(locked, None, 1)
    assert not gets_in(locked, stranger, 1)
    shutil.copy(tmp_path / "allowed" / "stranger.key", keys / "allowed")
    assert gets_in(locked, stranger, 60)


def test_keys_come_and_go_without_a_restart(locked, keys):
    (keys / "allowed" / "damaged.key").write_bytes(b"public-key\xff")
    (ana,) = make_keys(keys, ["ana"])
    for path in ana.iterdir():  # as a Windows editor would leave it
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    assert gets_in(locked, ana, 60)
    (keys / "allowed" / "ana.key").unlink()
    assert not gets_in(locked, ana, 1)


def test_secrets_are_private_and_never_overwritten(keys):
    secrets = {path: path.read_bytes() for path in keys.rglob("*.key_secret")}
    assert all(path.stat().st_mode & 0o077 == 0 for path in secrets)
    assert not (keys / "clients" / "guest" / "service.key_secret").exists()
    for name in ("guest", "operator", "../up"):
        with pytest.raises(BadInput, match="clients="):
            make_keys(keys, [name])
    assert "has keys already" in robosim("keygen", keys, status=2).stderr
    assert all(path.read_bytes() == secret for path, secret in secrets.items())


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]"])
def test_without_keys_the_service_stays_on_loopback(host):
    with pytest.raises(BadInput, match=r"robosim\.keygen"):
        Port(f"tcp://{host}:0")


def test_a_wrong_or_damaged_folder_is_named(keys, tmp_path, address):
    with pytest.raises(BadInput, match=r"no service\.key_secret"):
        Port("tcp://127.0.0.1:0", keys / "clients" / "guest")
    (tmp_path / "client.key_secret").write_text('public-key = "a"\nsecret-key = "b"')
    with pytest.raises(BadInput, match="damaged"):
        Client(address, keys=tmp_path)
