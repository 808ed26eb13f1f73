"""A learner that exits or never returns fails by its line, and one that is only slow does not."""

import time
from pathlib import Path

import pytest

import robosim
from robosim.training import watchdog
from robosim.training.catalogue import find_controller

LEARNER = """\
import random, sys, time, robosim
class Mine(robosim.Learner):
    def act(self, state, allowed):
        return max(allowed, key=lambda action: self.q[state, action])
    def learn(self, step):
        self.calls = getattr(self, "calls", 0) + 1
        if self.calls == 10:
            self.trouble()
    def trouble(self):
        n, end = 0, time.monotonic() + 0.6
        {}
"""
ENDLESS = [
    "while True: pass",
    "while True: n += 1",
    "while n < 10: end += 1",
    "while n not in [7, 8]: n = random.choice([0, 1])",
    "while self.calls:\n            for a in range(3): n += a",
    "while True:\n            if n: break",
    "while True:\n            try: n += 1\n            except Exception: pass",
]
SLOW = [
    "time.sleep(0.6)",
    "while time.monotonic() < end: pass",
    "while n < end: n = time.monotonic()",
    "while True:\n            n = time.monotonic()\n            if n > end: break",
    "while not n: time.sleep(0.6); n = 1",
    "while not n:\n            for a in range(10**9):\n"
    "                n = time.monotonic() > end\n                if n: break",
]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(trouble):
        Path("mine.py").write_text(LEARNER.format(trouble))
        return "mine.py"

    return write


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(watchdog, "INTERVAL", 0.02)


@pytest.mark.parametrize("trouble", ["sys.exit()", "raise SystemExit(0)", *ENDLESS])
def test_the_run_is_saved_and_the_line_is_named(mine, hasty, address, trouble):
    with pytest.raises(robosim.Failure, match=r"mine\.py, line 11: "):
        robosim.train("maze", mine(trouble), steps=100, out="run", connect=address)

    assert robosim.load("run").steps == 9


@pytest.mark.slow
@pytest.mark.parametrize("trouble", SLOW)
def test_a_slow_learner_is_left_alone(mine, hasty, trouble):
    learner = object.__new__(find_controller(mine(trouble)).kind)
    began = time.monotonic()

    with watchdog.watched():
        learner.trouble()

    assert time.monotonic() - began > 0.5


@pytest.mark.parametrize("trouble", [ENDLESS[0], "while n != -1: n += 1"])
def test_a_check_ends(mine, hasty, monkeypatch, trouble):
    monkeypatch.setattr("robosim.api.checking.PATIENCE", 0.6)

    result = robosim.check(mine(trouble), "q-learning")

    assert not result.passed and "mine.py, line 11: " in result.words


def test_a_loop_at_the_top_of_a_file_is_named(mine, hasty):
    Path("mine.py").write_text("n = 0\nwhile n < 3:\n    pass\n")

    with pytest.raises(robosim.BadInput, match=r"mine\.py, line 2: this loop is endless"):
        robosim.check("mine.py", "q-learning")


@pytest.mark.slow
def test_a_study_goes_on_without_an_endless_learner(mine, capsys):
    keys = {"scenes": ["maze"], "controllers": [mine(ENDLESS[0]), "random"], "seeds": 1}

    result = robosim.study(keys | {"set": {"steps": 100}}, "study", workers=1)

    assert (result.runs, result.failed) == (2, 1)
    assert "mine.py, line 11: this loop is endless" in capsys.readouterr().err
