"""The commands as a user runs them, and the run folder that they leave."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import psutil
import pytest
from driving import APART, ROBOSIM, WINDOWS, here, press_ctrl_c, robosim, robosim_json, wait_for
from PIL import Image
from serving import alive

from robosim.errors import BadInput
from robosim.runs.folder import StoredRun

SHORT = ["arena", "--steps", 1600, "--seed", 3]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("мой стол")
    result = robosim_json("train", *SHORT, cwd=home)
    return home / result["run"], result


def test_train_leaves_a_whole_run(trained):
    folder, result = trained

    files = {"run.json", "policy.npz", "episodes.csv", "report.png"}
    assert {path.name for path in folder.iterdir()} == files
    assert (result["steps"], result["simulated_seconds"]) == (1600, pytest.approx(320))
    assert len((folder / "episodes.csv").read_text().splitlines()) == result["episodes"] + 1
    assert np.asarray(Image.open(folder / "report.png")).std() > 20


@pytest.mark.slow
def test_the_same_seed_gives_the_same_bytes_on_any_service(trained, address, tmp_path):
    robosim("train", *SHORT, "--connect", address, "--out", tmp_path, "--no-report")

    assert (tmp_path / "policy.npz").read_bytes() == (trained[0] / "policy.npz").read_bytes()


@pytest.mark.slow
def test_a_copied_run_evaluates_and_films(trained, tmp_path):
    copy, brief = shutil.copytree(trained[0], tmp_path / "copy"), ["--set", "time_limit=2"]

    result = robosim_json("eval", copy, "--episodes", 5, *brief)
    robosim("film", copy, *brief)

    assert result["episodes"] == sum(result["outcomes"].values()) == 5
    assert result["mean_steps"] <= 10
    with Image.open(copy / "film.gif") as film:
        assert film.n_frames > 1


def test_a_run_is_never_overwritten(trained):
    before = (trained[0] / "run.json").read_bytes()

    assert "--resume" in robosim("train", "grid", "--out", trained[0], status=2).stderr
    assert (trained[0] / "run.json").read_bytes() == before


def terminate(process):
    os.killpg(process.pid, signal.SIGTERM)


@pytest.mark.parametrize("stop", [press_ctrl_c] if WINDOWS else [press_ctrl_c, terminate])
@pytest.mark.slow
def test_a_stopped_run_resumes_and_leaves_no_process(tmp_path, stop):
    command = [*ROBOSIM, "train", "grid", "--steps", "1000000000", "--out", tmp_path]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **APART)
    wait_for(lambda: (tmp_path / "run.json").exists() and StoredRun.open(tmp_path).progress.steps)
    family = psutil.Process(process.pid).children(recursive=True)

    stop(process)

    assert process.wait(60) == 130
    wait_for(lambda: not any(map(alive, family)), 5)
    before = StoredRun.open(tmp_path).progress
    robosim("train", tmp_path, "--resume", "--steps", before.steps + 3200, "--no-report")
    after = StoredRun.open(tmp_path).progress
    assert after.steps == after.policy["visits"].sum() == before.steps + 3200
    assert (after.history.episodes[: len(before.history)] == before.history.episodes).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "arena", "--set", "alpah=0.1"], "did you mean 'alpha'?"),
        (["train", "cartpole", "-c", "straight"], "needs the observation 'goal_bearing'"),
        (["train", "arena", "--steps", "0"], "--steps"),
        (["eval", "nowhere"], "not a run folder"),
        (["show", "missing.toml"], "missing.toml: there is no such file"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(tmp_path, arguments, cause):
    done = robosim(*arguments, "--json", cwd=tmp_path, status=2)

    assert cause in done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_show_and_list(tmp_path):
    shown = robosim_json("show", "cartpole", "--out", tmp_path / "pole.png")

    assert (shown["states"], shown["actions"]) == (360, 2)
    assert np.asarray(Image.open(tmp_path / "pole.png")).std() > 10
    assert {"arena", "cartpole"} <= set(robosim_json("list")["scenes"])


@pytest.mark.slow
def test_without_pybullet_grids_work_and_physics_says_what_to_install(tmp_path):
    (tmp_path / "pybullet.py").write_text("raise ModuleNotFoundError(name='pybullet')")
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path)}}

    run = robosim_json("train", "cliff", "--episodes", 5, **options)["run"]
    robosim("film", run, "--out", "cliff.mp4", "--set", "step_limit=5", **options)

    assert (tmp_path / "cliff.mp4").stat().st_size > 1000
    assert "conda-forge" in robosim("train", "arena", status=1, **options).stderr


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("run.json", lambda it: it[:100], "run.json: damaged"),
        ("run.json", lambda it: json.dumps({**json.loads(it), "format": 99}).encode(), "upgrade"),
        ("policy.npz", lambda it: it[:100], "policy.npz: missing or damaged"),
        ("episodes.csv", lambda it: it[:100], "episodes.csv: .*damaged"),
    ],
)
def test_a_damaged_or_newer_run_says_so(trained, tmp_path, name, spoil, cause):
    copy = shutil.copytree(trained[0], tmp_path / "copy")
    (copy / name).write_bytes(spoil((copy / name).read_bytes()))

    with pytest.raises(BadInput, match=cause):
        StoredRun.open(copy)


@pytest.mark.parametrize("scene", ["tiger", "bandit"])
def test_a_scene_with_no_way_to_succeed_has_no_success_rate(address, tmp_path, scene):
    common = ["--connect", address]
    trained = here("train", scene, "--steps", 320, "--out", tmp_path, "--no-report", *common)
    tested = here("eval", tmp_path, "--episodes", 2, "--set", "step_limit=5", *common)

    assert trained["training_success_rate"] is None
    assert tested["success_rate"] is tested["success_interval"] is None
    assert tested["outcomes"] == {"time-out": 2}


def test_a_balanced_pole_is_not_called_a_time_out(address, tmp_path):
    here("train", "cartpole", "--steps", 16, "--out", tmp_path, "--no-report", "--connect", address)
    brief = ["--episodes", 2, "--set", "time_limit=0.04", "--connect", address]

    assert "Endings: lasted to the end 2." in robosim("eval", tmp_path, *brief).stdout


def test_control_characters_never_reach_the_terminal(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "grid"\nname = "a\\u001b]0;x\\u0007"')

    shown = robosim("show", "a.toml", cwd=tmp_path).stdout
    refused = robosim("solve", "a.toml", "--method", "qmdp\x1b", cwd=tmp_path, status=2).stderr
    missing = robosim("eval", "a\x1b[2J", status=2).stderr

    assert r"a\x1b]0;x\x07" in shown and r"a\x1b[2J" in missing
    assert "\x1b" not in shown + refused + missing
