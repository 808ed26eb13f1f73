"""Where PyBullet is not installed, a test that robosim refuses for that reason counts as skipped.

The refusal may come from this process, a service or a command, so it is known by its words.
"""

from importlib.util import find_spec

import pytest

from robosim.world.bullet import MISSING

ABSENT = find_spec("pybullet") is None
REFUSAL = MISSING.partition(".")[0]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if ABSENT and report.failed and call.excinfo:
        account = call.excinfo.getrepr(showlocals=True, truncate_locals=False, style="long")
        if REFUSAL in f"{account}{report.capstdout}{report.capstderr}":
            report.outcome = "skipped"
            report.longrepr = str(item.path), item.location[1] + 1, "needs PyBullet"
    return report


def pytest_terminal_summary(terminalreporter):
    if ABSENT:
        words = "There is no PyBullet here, so its tests were skipped. docs/install.md adds it."
        terminalreporter.write_line(words, yellow=True)
