"""The examples, run as their readers would run them."""

import re
import runpy
import shutil
import subprocess
import sys

import pytest
from driving import ROOT, played, train

EXAMPLES = ROOT / "examples"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_minimal_client_is_on_the_page_and_learns_the_shortest_path(address):
    path = EXAMPLES / "minimal_client.py"
    source = path.read_text()
    assert source in (ROOT / "docs" / "protocol.md").read_text()
    assert len(source.splitlines()) <= 25 and "robosim" not in source
    seeded = f"import random, runpy; random.seed(0); runpy.run_path({str(path)!r})"
    lines = output_of(sys.executable, "-c", seeded, address).splitlines()
    returns = [float(line.split()[-1]) for line in lines]
    assert max(returns[:3]) < -50 and returns[-20:] == [-13] * 20  # up, eleven along, and down


def test_the_regulator_brings_the_pole_to_rest(address, capsys):
    runpy.run_path(EXAMPLES / "lqr_balancer.py")["balance"](address, realtime=False)
    assert re.match(
        r"time-out after 500 steps\ncart at 0.000. m, pole at 0.000. rad", capsys.readouterr().out
    )


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("node") and (EXAMPLES / "javascript" / "node_modules").is_dir()),
    reason="needs Node.js, and `npm ci` in examples/javascript",
)
def test_the_javascript_learner_drives_the_rover(address):
    said = output_of("node", EXAMPLES / "javascript" / "q_learner.js", address, "arena", "12000")
    assert int(re.match(r"(\d+) of 64", said)[1]) >= 56  # steering straight gets under a third


@pytest.mark.slow
def test_the_mountain_car_learns_from_its_bins(client):
    plan, progress = train(client, str(EXAMPLES / "mountain-car.toml"), steps=50_000, copies=32)
    assert played(client, plan, progress, 20).success.mean() >= 0.9
