"""What users have stored must open in every later release. Add to tests/stored; never change it."""

import csv
import json
import shutil
from operator import attrgetter

import pytest
from driving import ROOT, played, robosim_json

import robosim
from robosim.api.training import learn
from robosim.runs.folder import StoredRun
from robosim.runs.starting import resumed
from robosim.world.loader import load_scene

STORED = ROOT / "tests" / "stored" / "format-1"
FORMAT_3 = STORED.with_name("format-3")


@pytest.mark.parametrize(("name", "success"), [("corridor-run", 0.75), ("options-run", 1.0)])
def test_a_stored_run_opens_evaluates_and_resumes(client, tmp_path, name, success):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    run = StoredRun.open(folder)
    steps, rows = run.progress.steps, (folder / "episodes.csv").read_text().splitlines()

    results = played(client, run.plan, run.progress, 8)
    with resumed(client, str(folder), None, {"steps": steps + 640}) as again:
        learn(client, again)

    assert results.success.mean() >= success
    assert StoredRun.open(folder).progress.steps == steps + 640
    assert (folder / "episodes.csv").read_text().splitlines()[: len(rows)] == rows


@pytest.mark.parametrize("name", ["arena-run", "corridor-run", "options-run"])
def test_a_run_of_format_1_has_finished_if_it_chose_a_table(name):
    assert "finished" not in json.loads((STORED / name / "run.json").read_text())

    progress = StoredRun.open(STORED / name).progress

    assert bool(progress.spent) == bool(progress.best)


def test_a_stored_scene_means_what_it_meant():
    scene, trained_on = (
        load_scene(STORED / "corridor.toml"),
        StoredRun.open(STORED / "corridor-run").plan.scene,
    )

    for key in ("bounds", "start", "goal", "obstacles", "map", "lidar", "time_limit"):
        assert getattr(scene, key) == getattr(trained_on, key)
    for key in ("radius", "speed", "turn_rate", "wheel_noise"):
        assert getattr(scene.robot, key) == getattr(trained_on.robot, key)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "episodes", "then"),
    [("corridor-run", 16, (1.0, 43.6875, 30.6230)), ("arena-run", 64, (0.90625, 157.016, 36.5457))],
)
def test_a_rover_of_format_1_keeps_the_results_that_it_had_then(name, episodes, then):
    now = robosim_json("eval", STORED / name, "--episodes", episodes)

    assert now["engine"] == "equations"
    assert (now["success_rate"], now["mean_steps"], now["mean_return"]) == pytest.approx(
        then, rel=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "mean_steps", "mean_return"),  # of 16 test episodes, by the release that stored it
    [
        ("navigator-run", 38.625, 29.4713),
        ("network-run", 53.0, 43.4619),
        ("fuzzy-run", 54.0625, 44.4271),
        ("traps-run", 153.75, 31.6583),
        ("psr-run", 100.0, 99.375),
        ("own-code-run", 13.0, -13.0),
    ],
)
def test_a_run_of_format_3_keeps_its_results_and_resumes(
    address, tmp_path, name, mean_steps, mean_return
):
    folder = shutil.copytree(FORMAT_3 / name, tmp_path / name)
    approved = {"controller": folder / "controller.py"} if name == "own-code-run" else {}
    run = robosim.load(folder, connect=address, **approved)
    results, steps = run.evaluate(16), run.steps

    assert (results.mean_steps, results.mean_return) == pytest.approx(
        (mean_steps, mean_return), rel=0.02
    )
    assert run.resume(steps=steps + 2000).steps >= steps + 2000


def test_a_stored_scene_with_a_map_and_formulas_means_what_it_meant():
    scene = load_scene(FORMAT_3 / "hall.toml")
    trained_on = StoredRun.open(FORMAT_3 / "navigator-run").plan.scene

    assert scene.reward.near_gap == pytest.approx(0.5**2 / (2 * 2.0) + 0.05)
    for key in ("bounds", "map", "scatter", "goal_distance", "time_limit", "dt"):
        assert getattr(scene, key) == getattr(trained_on, key)


@pytest.mark.slow
def test_a_stored_study_runs_again_in_its_folder_and_gives_the_same_tests(tmp_path):
    def test_returns(folder):
        with (folder / "runs.csv").open(newline="", encoding="utf-8-sig") as file:
            return [(row["test_return"], row["dry_return"]) for row in csv.DictReader(file)]

    folder = shutil.copytree(FORMAT_3 / "slips-study", tmp_path / "study")
    robosim.study(FORMAT_3 / "slips.toml", out=folder)

    assert test_returns(folder) == test_returns(FORMAT_3 / "slips-study")
    assert len(test_returns(folder)) == 12


@pytest.mark.parametrize(
    ("keys", "key", "then"),  # by format 3's formulas, on paper
    [
        ('extends = "arena"\nreward.near_gap.formula = "2 * berth"', "reward.near_gap", 0.1),
        (
            'extends = "arena"\ntime_limit.formula = "10 / pace"\nrobot.speed = 0.25',
            "time_limit",
            40,
        ),
        ('extends = "arena"\nvariables = { step = 0.1, blind = 0 }', "dt", 0.1),
        ('extends = "arena"\nvariables.step = 7\ntime_limit.formula = "step"', "dt", 0.2),
        ('extends = "cartpole"\ntime_limit.formula = "8 * kick"\nforce = 20', "time_limit", 16),
    ],
)
def test_a_scene_file_keeps_the_variables_that_it_once_inherited(tmp_path, keys, key, then):
    (tmp_path / "old.toml").write_text(keys)

    assert attrgetter(key)(load_scene(tmp_path / "old.toml")) == pytest.approx(then)
