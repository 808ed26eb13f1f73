"""What users have stored must open in every later release. Add to tests/stored; never change it."""

import shutil

import pytest
from driving import ROOT, played, robosim_json

from robosim.api.training import learn
from robosim.runs.folder import Run
from robosim.runs.resuming import resumed
from robosim.world.loader import load_scene

STORED = ROOT / "tests" / "stored" / "format-1"


@pytest.mark.parametrize(("name", "success"), [("corridor-run", 0.75), ("options-run", 1.0)])
def test_a_stored_run_opens_evaluates_and_resumes(client, tmp_path, name, success):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    run = Run.open(folder)
    steps, rows = run.progress.steps, (folder / "episodes.csv").read_text().splitlines()

    results = played(client, run.plan, run.progress, 8)
    with resumed(str(folder), None, {"steps": steps + 640}) as again:
        learn(client, again)

    assert results.success.mean() >= success
    assert Run.open(folder).progress.steps == steps + 640
    assert (folder / "episodes.csv").read_text().splitlines()[: len(rows)] == rows


def test_a_stored_scene_means_what_it_meant():
    scene, trained_on = (
        load_scene(STORED / "corridor.toml"),
        Run.open(STORED / "corridor-run").plan.scene,
    )

    for key in ("bounds", "start", "goal", "obstacles", "map", "lidar", "time_limit"):
        assert getattr(scene, key) == getattr(trained_on, key)
    for key in ("radius", "speed", "turn_rate", "wheel_noise"):
        assert getattr(scene.robot, key) == getattr(trained_on.robot, key)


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
