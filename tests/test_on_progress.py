"""`on_progress` hears of every episode, changes nothing, and can stop a run."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from driving import ROOT

import robosim
from robosim.client.private import PrivateService


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def joined(calls, column):
    return np.concatenate([episodes[column] for _, episodes in calls])


@pytest.mark.parametrize("budget", [{"steps": 6400, "copies": 32}, {"episodes": 150}])
@pytest.mark.slow
def test_it_hears_of_each_episode_once_and_changes_nothing(budget):
    calls = []

    def listen(steps, episodes):
        calls.append((steps, {name: column.copy() for name, column in episodes.items()}))
        episodes["return"][:] = 0

    heard = robosim.train("cliff", **budget, on_progress=listen)
    plain = robosim.train("cliff", **budget)

    np.testing.assert_array_equal(heard.q, plain.q)
    for column in plain.episodes.keys() - {"seconds"}:
        np.testing.assert_array_equal(joined(calls, column), plain.episodes[column])
        np.testing.assert_array_equal(heard.episodes[column], plain.episodes[column])
    assert 1 < len(calls) <= 101
    assert all(episodes["step"][-1] <= steps for steps, episodes in calls)


@pytest.mark.parametrize("error", [ValueError("enough"), SystemExit(3)])
@pytest.mark.slow
def test_its_exception_stops_a_run_that_can_then_go_on(error):
    calls = []

    def listen(steps, episodes):
        calls.append((steps, episodes))
        if len(calls) == 3:
            raise error

    with PrivateService(operator_key="key") as service:
        given = {"steps": 32_000, "copies": 32, "out": "a", "connect": service.address}
        with pytest.raises(type(error)) as raised:
            robosim.train("cliff", **given, on_progress=listen)
        with robosim.connect(service.address) as client:
            assert client.request({"op": "worlds", "key": "key"})["worlds"] == []

    run = robosim.load("a")
    assert raised.value is error and error.__notes__ == ["The run is saved in a"]
    assert len(calls) == 3 and 0 <= run.steps - calls[-1][0] <= 32
    saved, later = len(run.episodes["step"]), []
    assert saved >= len(joined(calls, "step"))
    assert run.resume(on_progress=lambda *call: later.append(call)).steps == 32_000
    np.testing.assert_array_equal(joined(later, "episode"), run.episodes["episode"][saved:])


def test_it_must_be_a_function(tmp_path):
    with pytest.raises(robosim.BadInput, match="on_progress: give a function"):
        robosim.train("cliff", on_progress=[])

    assert not [*tmp_path.iterdir()]


@pytest.mark.slow
def test_the_tensorboard_example_logs_the_runs_returns():
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

    run = runpy.run_path(ROOT / "examples" / "log_to_tensorboard.py")["run"]

    points = events.EventAccumulator("logs/cliff", {"tensors": 0}).Reload().Tensors("return")
    steps, returns = run.episodes["step"], run.episodes["return"]
    latest = returns[(steps > points[-2].step) & (steps <= points[-1].step)]
    assert len(points) > 50
    assert points[-1].tensor_proto.float_val[0] == pytest.approx(latest.mean())


@pytest.mark.slow
def test_the_optuna_example_prunes_poor_trials_and_keeps_their_runs():
    pytest.importorskip("optuna")

    study = runpy.run_path(ROOT / "examples" / "prune_with_optuna.py")["study"]

    runs = sorted(map(robosim.load, Path("runs").iterdir()), key=lambda run: run.steps)
    pruned = [trial for trial in study.trials if trial.state.name == "PRUNED"]
    assert len(runs) == len(study.trials) > len(pruned) > 0
    assert sum(run.steps < runs[-1].steps for run in runs) == len(pruned)
    assert study.best_value >= -17  # the shortest way takes 13 steps
