"""No work is lost: to a second process, to a needless --resume, or to a picture."""

import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from driving import ROBOSIM, files_in, here, wait_for

from robosim.checking import checked
from robosim.errors import BadInput
from robosim.runs.folder import StoredRun
from robosim.runs.writing import locked
from robosim.studies.cases import Study
from robosim.studies.folder import StudyFolder
from robosim.world.stored import is_run

VALIDATED = ["maze", "--set", "train.step_limit=50", "--set", "validation={tables=3,episodes=2}"]


@pytest.fixture
def train(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *flags: here("train", *flags, "--connect", address, "--no-report")


@contextmanager
def killed_afterwards(*arguments):
    with subprocess.Popen([*ROBOSIM, *map(str, arguments)]) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.mark.slow
def test_one_process_trains_a_run_and_a_killed_one_leaves_no_lock(train, address, tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    with killed_afterwards("train", "grid", "--steps", 10**9, "--out", run, "--connect", address):
        wait_for(lambda: is_run(run))
        with pytest.raises(BadInput, match="in use"):
            train(run, "--resume", "--steps", 32)
        assert StoredRun.open(run).plan.budget.steps == 10**9

    total = StoredRun.open(run).progress.steps + 32
    assert train(run, "--resume", "--steps", total)["steps"] == total
    assert {path.name for path in run.iterdir()} == {"run.json", "policy.npz", "episodes.csv"}


def test_an_empty_folder_goes_to_one_run(train, tmp_path):
    with locked(tmp_path), pytest.raises(BadInput, match="in use"):
        train("grid", "--steps", 32, "--out", tmp_path)

    assert not files_in(tmp_path)


def test_a_folder_goes_to_one_study(tmp_path):
    keys = {"scenes": ["grid"], "controllers": ["sarsa"]}
    first, second = (checked({**keys, "seeds": seeds}, Study) for seeds in (1, 2))
    with StudyFolder(first, tmp_path):
        before = (tmp_path / "study.json").read_bytes()
        with pytest.raises(BadInput, match="in use"):
            StudyFolder(second, tmp_path)
        assert (tmp_path / "study.json").read_bytes() == before
    with StudyFolder(second, tmp_path):
        assert (tmp_path / "study.json").read_bytes() != before


@pytest.mark.slow
@pytest.mark.parametrize("scene", [VALIDATED, ["maze"]])
def test_resuming_a_finished_run_changes_nothing(train, address, tmp_path, capsys, scene):
    command = [*scene, "--steps", 3000, "--copies", 16, "--out", "run"]
    train(*command)
    before = files_in(tmp_path)

    here("train", "run", "--resume", "--connect", address)
    train(*command, "--resume")
    train("run", "--resume", "--steps", 100)

    assert files_in(tmp_path) == before
    assert capsys.readouterr().err.count("is finished") == 3


@pytest.mark.slow
def test_the_chosen_table_outlasts_a_budget_too_small_to_choose_again(train, tmp_path):
    steps = train(*VALIDATED, "--steps", 3000, "--out", "run")["steps"]
    chosen = StoredRun.open(tmp_path / "run").progress.best["q"]

    assert train("run", "--resume", "--steps", steps + 64)["steps"] > steps
    with pytest.raises(BadInput, match="would be lost"):
        train("run", "--resume", "--episodes", 10_000)

    np.testing.assert_array_equal(StoredRun.open(tmp_path / "run").progress.policy["q"], chosen)


def test_a_picture_replaces_only_an_earlier_picture(train, tmp_path):
    train("grid", "--steps", 32, "--out", "run")
    (tmp_path / "map.png").write_text("precious")
    with pytest.raises(BadInput, match="exists already"):
        here("show", "grid", "--out", "map.png")
    assert (tmp_path / "map.png").read_text() == "precious"

    for scene in ("grid", "cliff"):
        here("show", scene, "--out", "scene.png")


def test_a_result_is_given_though_its_report_cannot_be_written(train, address, tmp_path, capsys):
    train("grid", "--set", "layout=S.G", "--set", "step_limit=4", "--steps", 800, "--out", "run")
    (tmp_path / "run" / "report-physical.png").mkdir()  # permissions would not stop root

    result = here("eval", "run", "--physical", "--episodes", 1, "--connect", address)

    assert result["success_rate"] == result["predicted_success_rate"] == 1
    assert "There is no report" in capsys.readouterr().err
