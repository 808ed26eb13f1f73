"""A user's files, settings and time are neither lost nor misreported."""

import io
import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from driving import ROBOSIM, here, wait_for
from matplotlib.figure import Figure

import robosim
from robosim.cli.output import announce
from robosim.runs.folder import StoredRun
from robosim.training.plan import retuned


@pytest.fixture
def run(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    return robosim.train("maze", steps=50, settings={"step_limit": 5}, out="run", connect=address)


def description():
    return json.loads(Path("run/run.json").read_text())


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_figure_of_the_users_own_is_kept(run, suffix):
    Figure((1, 1)).savefig(path := Path(f"thesis.{suffix}"))
    before = path.read_bytes()

    for write in (run.record, lambda out: robosim.show("maze", out)):
        with pytest.raises(robosim.BadInput, match="add overwrite=True"):
            write(path)
    assert path.read_bytes() == before


def test_a_record_is_replaced_until_someone_edits_it(run):
    run.record(path := Path("steps.csv"))
    run.record(path, settings={"step_limit": 2})
    assert len(path.read_text().splitlines()) <= 4

    path.write_text(edited := path.read_text() + "my notes\n")
    with pytest.raises(robosim.BadInput, match="add overwrite=True"):
        run.record(path)
    assert path.read_text() == edited


@pytest.mark.slow
def test_a_picture_or_a_film_can_be_made_twice(run):
    for _ in range(2):
        robosim.show("maze", "maze.pdf")
        run.film("maze.gif")
    assert Path("maze.pdf").stat().st_size and Path("maze.gif").stat().st_size


def test_the_starting_parameters_outlast_a_slider_and_a_resume(run):
    with StoredRun.open_for_training(Path("run")) as stored:
        agent = stored.progress.agent
        agent.parameters = retuned(agent.parameters, {"alpha": 0.9})  # as a slider does
        stored.save()
    run.resume(100, settings={"gamma": 0.5})

    first, latest = description()["parameters"], robosim.load("run").stored.plan.parameters
    assert (first["alpha"], first["gamma"]) == (0.5, 0.95)
    assert (latest.alpha, latest.gamma) == (0.9, 0.5)


@pytest.mark.slow
def test_a_finished_run_gets_the_report_that_it_lacks(run, address):
    resume = "train", "run", "--resume", "--connect", address
    here(*resume, "--report")
    first = Path("run/report.png").read_bytes()

    here(*resume, "--steps", 500, "--no-report")
    here(*resume, "--report")

    assert Path("run/report.png").read_bytes() != first


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it cannot suspend a process")
def test_a_suspended_run_counts_no_time_and_says_how_to_rejoin(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROBOSIM_NAME", "Ana B")
    Path("mine.py").write_text(
        "import pathlib, robosim\n"
        "class Mine(robosim.Learner):\n"
        "    def act(self, state, allowed): return 0\n"
        "    def learn(self, step): pathlib.Path('learning').touch()\n"
    )
    line = f"train maze -c mine.py --steps 100000000 --out run --connect {address}"
    with subprocess.Popen([*ROBOSIM, *line.split()], stderr=subprocess.PIPE, text=True) as process:
        wait_for(Path("learning").exists)
        process.send_signal(signal.SIGSTOP)
        time.sleep(4)
        Path("learning").unlink()
        process.send_signal(signal.SIGCONT)
        wait_for(Path("learning").exists)
        process.send_signal(signal.SIGINT)
        words = process.communicate()[1]

    assert description()["seconds"] < 4
    assert shlex.split(words.partition("To go on: ")[2]) == [
        *("ROBOSIM_NAME=Ana B", "robosim", "train", "run", "--resume", "--connect", address)
    ]


def test_an_address_and_its_newline_are_one_write(monkeypatch):
    writes = []

    class Unbuffered(io.StringIO):
        write = staticmethod(writes.append)

    monkeypatch.setattr(sys, "stdout", Unbuffered())
    announce("The live view is at http://127.0.0.1:1/secret")

    assert [text for text in writes if text] == ["The live view is at http://127.0.0.1:1/secret\n"]
