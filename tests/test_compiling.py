"""The compiled code that runs is the code that is written, with a cache or without."""

import importlib
import os
import subprocess
import sys

import numba
import pytest

import robosim

HELPER = """
from typing import NamedTuple
from robosim.compiling import compiled, inlined

RATE = 2

class Pair(NamedTuple):
    first: int
    second: int

@inlined
def scaled(x):
    return RATE * x

@compiled
def shifted(x):
    return scaled(x) + 1

def unrelated():
    return 0
"""
RULE = """
from robosim import scratch_helper
from robosim.compiling import compiled
from robosim.scratch_helper import shifted

@compiled
def by_name(pair):
    return shifted(pair.first)

@compiled
def by_module(pair):
    return scratch_helper.shifted(pair.first)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import a rule and its helper afresh. Return its result, and whether that was cached."""
    monkeypatch.setattr(robosim, "__path__", [*robosim.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "scratch_rule.py").write_text(RULE)

    def run(helper, name="by_name"):
        (tmp_path / "scratch_helper.py").write_text(helper)
        importlib.invalidate_caches()
        rule = getattr(importlib.import_module("robosim.scratch_rule"), name)
        try:
            return rule(robosim.scratch_helper.Pair(10, 20)), bool(rule.stats.cache_hits)
        finally:
            for module in ("scratch_rule", "scratch_helper"):
                del sys.modules[f"robosim.{module}"], vars(robosim)[module]

    return run


@pytest.mark.parametrize("name", ["by_name", "by_module"])
def test_an_edit_to_what_a_rule_calls_or_reads_takes_effect(run, name):
    assert run(HELPER, name) == (21, False)
    assert run(HELPER.replace("RATE * x", "RATE + x"), name) == (13, False)
    assert run(HELPER.replace("RATE = 2", "RATE = 3"), name) == (31, False)


@pytest.mark.slow
def test_any_other_edit_keeps_the_cache(tmp_path):
    code = (
        f"import robosim; robosim.__path__.append({str(tmp_path)!r})\n"
        "from robosim.scratch_rule import by_name, scratch_helper\n"
        "print(by_name(scratch_helper.Pair(10, 20)), len(by_name.stats.cache_hits))"
    )
    (tmp_path / "scratch_rule.py").write_text(RULE)
    swapped = HELPER.replace("first: int\n    second", "second: int\n    first")
    said = []
    for helper in (HELPER, HELPER.replace("return 0", "return 1"), swapped):
        (tmp_path / "scratch_helper.py").write_text(helper)
        said += [subprocess.check_output([sys.executable, "-B", "-c", code], text=True).strip()]

    assert said == ["21 0", "21 1", "41 0"]


def test_rules_run_where_no_cache_can_be_written(run, tmp_path, monkeypatch):
    (blocked := tmp_path / "__pycache__").write_text("a file, so no folder can be made")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setitem(os.environ, name, str(blocked))

    assert [run(HELPER), run(HELPER)] == [(21, False)] * 2


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_users_code_is_never_cached(tmp_path, on_disk):
    path = tmp_path / "mine.py"
    if on_disk:
        path.write_text("something else")
    for number in (1, 2):
        source = f"from robosim.compiling import compiled\nf = compiled(lambda: {number})"
        names = {"__name__": "robosim_user_mine"}
        exec(compile(source, path, "exec"), names)
        assert names["f"]() == number
    assert not (tmp_path / "__pycache__").exists()


@pytest.mark.slow
def test_cached_code_runs_without_loading_the_compiler(tmp_path):
    (tmp_path / "scratch_sums.py").write_text(
        "import numpy as np\nfrom robosim.compiling import compiled\n\n"
        "@compiled\ndef total(count):\n    return len(np.zeros(2 * count))\n"
    )
    script = (
        f"import sys, robosim; robosim.__path__.append({str(tmp_path)!r})\n"
        "from robosim.scratch_sums import total\n"
        "print(total(5), 'scipy.linalg' in sys.modules)"
    )

    said = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]

    assert [line.split() for line in said] == [["10", "True"], ["10", "False"]]
