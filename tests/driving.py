"""Drives the product for tests: from Python through a real service, and from the command line."""

import io
import json
import subprocess
import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from robosim.cli.app import app
from robosim.learning.controller import Agent
from robosim.learning.evaluation import evaluate
from robosim.learning.plan import make_plan
from robosim.learning.training import Progress, Training

ROOT = Path(__file__).parent.parent
ROBOSIM = [sys.executable, "-P", "-m", "robosim"]


def train(client, scene, controller=None, seed=0, **keys):
    """Return the plan and the progress of a whole run. `keys` are as for --set."""
    plan = make_plan(scene, controller, keys, seed)
    progress = Progress(Agent(plan.parameters))
    Training(client, plan, progress).run()
    return plan, progress


def played(client, plan, progress, episodes, scene=None):
    """Return the results of a trained policy on test episodes."""
    agent = replace(progress.agent, tables=progress.policy)
    return evaluate(client, plan.controller, agent, scene or plan.scene, episodes)


def robosim(*arguments, cwd=None, status=0, **options):
    """Run a command to its end, and check its exit status."""
    command = [*ROBOSIM, *map(str, arguments)]
    options.setdefault("timeout", 240)
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def robosim_json(*arguments, **options):
    return json.loads(robosim(*arguments, "--json", **options).stdout)


def here(*arguments):
    """Run a command in this process, which is quicker. Return its JSON, or let its error out."""
    with redirect_stdout(io.StringIO()) as printed:
        assert not app([*map(str, arguments), "--json"], standalone_mode=False)
    return json.loads(printed.getvalue())


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def wait_for(condition, seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value
