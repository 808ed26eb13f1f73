"""A user's own controller: from a file, from an installed package, and as the guide shows it."""

import os
import re
import shutil

import numpy as np
import pytest
from driving import ROOT, robosim, robosim_json

from robosim import plugins
from robosim.errors import BadInput
from robosim.learning.controller import Agent
from robosim.training.catalogue import find_controller
from robosim.training.loop import TRAINING, Setup, open_batches
from robosim.training.plan import make_plan

LEARNER = ROOT / "examples" / "my_learner.py"
GUIDE = (ROOT / "docs" / "own-controller.md").read_text()


@pytest.mark.slow
def test_a_file_gets_the_whole_product_and_runs_only_for_those_who_trust_it(tmp_path):
    shutil.copy(LEARNER, tmp_path / "mine.py")
    robosim("train", "maze", "-c", "mine.py", "--steps", 20_000, "--copies", 16, cwd=tmp_path)
    (run,) = (tmp_path / "runs").iterdir()
    (tmp_path / "mine.py").unlink()
    assert (run / "report.png").is_file()
    result = robosim_json("eval", run, "--episodes", 4)
    assert (
        result["success_rate"] == 1 and result["mean_steps"] <= 24
    )  # a random walk takes hundreds

    stranger = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "elsewhere")}
    assert f"-c {run}/controller.py" in robosim("eval", run, env=stranger, status=2).stderr


def test_an_installed_package_adds_a_controller(tmp_path, monkeypatch):
    shutil.copy(LEARNER, tmp_path / "my_package.py")
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[robosim.controllers]\nmine = my_package:ExpectedSarsa")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(plugins, "installed", plugins.installed.__wrapped__)
    assert find_controller("mine").__name__ == "ExpectedSarsa"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import robosim\n1 / 0", "line 2: ZeroDivisionError"),
        ("def act(:", "SyntaxError"),
        ("", "one subclass"),
        ("import robosim\nclass Mine(robosim.Controller): pass", r"needs a method act"),
    ],
)
def test_a_broken_file_says_where(tmp_path, source, cause):
    (tmp_path / "broken.py").write_text(source)
    with pytest.raises(BadInput, match=cause):
        find_controller(str(tmp_path / "broken.py"))


def test_the_guides_scripts_run(address):
    guides = GUIDE + (ROOT / "docs" / "gymnasium.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", guides, re.DOTALL)
    scripts = [block for block in blocks if "tcp://" in block]
    assert len(scripts) == 2
    for script in scripts:
        names = {}
        exec(script.replace("tcp://127.0.0.1:5555", address), names)
        assert len(names["reward"]) == 8


@pytest.mark.parametrize(
    ("alpha", "expected"),
    [(0.25, [0.25] * 3), ({"start": 0.8, "visits": 1, "power": 0.5}, [0.8, 0.4, 0.2])],
)
def test_a_step_size_follows_its_schedule(client, alpha, expected):
    plan = make_plan("maze", "q-learning", {"alpha": alpha})
    setup = Setup(plan.controller, Agent(plan.parameters), plan.scene, 1, TRAINING, (0,))
    with open_batches(client, setup) as (batch,):
        assert batch.controller.step_size(np.array([0.0, 3.0, 15.0])) == pytest.approx(expected)
