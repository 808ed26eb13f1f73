"""One real service for the whole session, and ways to drive the product as a user does."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from browsing import Tab, chromium
from hypothesis import settings

from robosim.client.connection import Client
from robosim.client.private import PrivateService

pytest_plugins = ["without_bullet"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep the list of trusted controller files out of the developer's home."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def address():
    with PrivateService() as service:
        yield service.address


@pytest.fixture
def client(address):
    with Client(address, timeout=120) as client:
        yield client


@pytest.fixture(scope="session")
def public_data():
    """Other people's maps and problems, which are not part of this repository."""
    if not os.environ.get("ROBOSIM_PUBLIC_DATA"):
        pytest.skip("ROBOSIM_PUBLIC_DATA is not set")
    return Path(os.environ["ROBOSIM_PUBLIC_DATA"])


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browse(browser):
    """Open an address in a new tab, which is closed when the test ends."""
    with ExitStack() as tabs:
        yield lambda url, **size: tabs.enter_context(Tab(browser, url, **size))
