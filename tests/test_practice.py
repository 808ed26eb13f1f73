"""Success means the task. Where training is only practice, tests measure it."""

import shutil

import numpy as np
import pytest
from driving import ROOT, files_in

import robosim
from robosim.api.training import _standing
from robosim.classroom.reporting import Reporting
from robosim.training.evaluation import PeriodicTests, practice_phases
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.training.training import Training
from robosim.views import film
from robosim.views.film import Curve
from robosim.views.live.tries import Try

# A pole that hangs for a second has "lasted" in training, and can never pass the test.
HANGING = {"engine": "equations", "steps": 16_000, "copies": 32, "validation": False}
HANGING |= {"rise_time": 0.2, "time_limit": 2.0, "train": {"time_limit": 1.0}}
CORRIDOR = {"rows": 1, "columns": 6, "obstacles": 0, "step_limit": 12}


@pytest.fixture
def train(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda scene, **keys: robosim.train(scene, settings=keys, connect=address)


@pytest.mark.parametrize(
    ("scene", "keys", "practice"),
    [
        ("arena", {}, [False]),
        ("arena", {"train": {"time_limit": 500}}, [True]),
        ("grid", {}, [False]),
        ("grid", {"slip": 0.1, "train": {"slip": 0.1}}, [False]),
        ("grid", {"epsilon": 0.9}, [True]),
        ("swingup", {"controller": "q-lambda"}, [True]),
        ("swingup", {}, [False]),
        ("maze", {}, [True]),
        ("tic-tac-toe", {}, [True]),
        ("gym:FrozenLake-v1", {}, [True]),
        ("balancer", {}, [True, True]),
        ("traps", {}, [True, True, False]),
    ],
)
def test_which_phases_are_practice(scene, keys, practice):
    assert practice_phases(make_plan(scene, None, keys)) == practice


def test_a_hanging_pole_is_a_success_nowhere(train, client):
    run = train("swingup", controller="q-lambda", **HANGING)
    summary, stored = run.summary, run.stored
    sheet = np.genfromtxt(run.folder / "episodes.csv", delimiter=",", names=True)
    curve = Curve(run.curves(), run.steps, judged=True)
    report = Reporting(client, stored)._report()
    (line,) = robosim.plot(run, column="success").axes[0].lines

    assert (sheet["outcome"] == 4).mean() > 0.9  # training's episodes ran to their end
    assert np.isnan(sheet["success"]).all() and np.isnan(run.episodes["success"]).all()
    assert (summary.test.success_rate, summary.training_success_rate) == (0, None)
    assert len(summary.tests) > 3 and {test["success_rate"] for test in summary.tests} == {0}
    assert _standing(stored, [True]) == ", 0% success in a test"
    assert (curve.title, curve.up.max(), line.get_ydata().max()) == ("Success in tests", 0, 0)
    assert report["tested"] == 0 and {success for *_, success in report["latest"]} == {None}
    assert robosim.load(run.folder).summary.tests == summary.tests


def test_tests_change_nothing_that_is_learned(train, client):
    keys = CORRIDOR | {"epsilon": 0.5, "slip": 0.2, "copies": 32, "steps": 6400}
    tested, plan = train("grid", **keys), make_plan("grid", None, keys)
    Training(client, plan, untested := Progress(plan.new_agent())).run()

    assert len(tested.summary.tests) > 2 and not untested.tests
    np.testing.assert_array_equal(tested.q, untested.policy["q"][0])


def test_a_run_with_a_vast_budget_is_tested_soon(client):
    plan = make_plan("grid", None, CORRIDOR | {"epsilon": 0.5, "copies": 512, "steps": 10**9})
    training = Training(client, plan, progress := Progress(plan.new_agent()))
    training.listeners.append(PeriodicTests(client, plan, progress))
    training.listeners.append(lambda *_: setattr(training, "stopped", progress.steps > 50_000))
    training.run()

    assert [test.success_rate for test in progress.tests] == [1]


@pytest.mark.slow
def test_an_early_test_that_times_out_does_not_stay_the_latest(train):
    first, second, *_, closing = train("cliff").summary.tests

    assert (first["success_rate"], second["success_rate"]) == (0, 1)
    assert second["step"] < closing["step"] / 2


@pytest.mark.slow
def test_a_maze_that_explores_more_does_not_seem_to_forget(train):
    run = train("maze", steps=12_000)
    (practice,), steps = run.curves().training("length"), run.curves().of_task("length")
    titles = [axes.get_title("left") or axes.get_title() for axes in run.plot().axes]

    assert practice[-1, 1] > 40 and (steps[steps[:, 0] > 8000, 1] <= 18).all()
    assert "Success in tests" in titles or "Episode steps in tests" in titles


@pytest.mark.slow
def test_a_task_learned_between_two_distant_tests_shows_when_it_was_learned(train):
    run = train("grid", **CORRIDOR, epsilon=0.5, copies=4, steps=4000)
    first, *_, last = run.stored.progress.tests
    run.stored.progress.tests = [first, last]
    steps, successes = run.curves().of_task("success").T

    assert steps.tolist() == [first.step, 800, 1600, 3200, last.step]
    assert successes[2:].tolist() == [1, 1, 1]


def test_the_card_gives_a_test_for_practice_and_for_a_run_that_is_over():
    practising, exploring = Try("", practice=True), Try("")
    practising.add(np.tile([5.0, 9, np.nan], (40, 1)))
    exploring.add(np.tile([5.0, 9, 0], (40, 1)))
    assert (practising.success()[0], exploring.success()) == (None, (0, "success, exploring"))

    practising.tests, exploring.tests = [(20, 5.0, 9.0, 0.5)], [(40, 5.0, 9.0, 1.0)]
    assert (practising.success(), exploring.success()) == (
        (0.5, "test success"),
        (1, "test success"),
    )


def test_a_stored_run_that_practised_keeps_its_tests():
    run = robosim.load(ROOT / "tests/stored/format-4/practice-run")

    assert np.isnan(run.episodes["success"]).all() and len(run.episodes["success"]) > 10
    assert [test["success_rate"] for test in run.summary.tests][-2:] == [1, 1]


@pytest.mark.slow
def test_a_run_from_before_periodic_tests_has_its_stages_tested(address, tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/format-3/grid-run", tmp_path / "run")
    run = robosim.load(folder, connect=address)
    plan, before = run.stored.plan, files_in(folder)
    run.stored.plan = make_plan(plan.scene, plan.name, {"epsilon": 0.9})  # so it was practice

    assert np.isnan(run.episodes["success"]).all()
    assert run.curves().of_task("success")[:, 0].tolist() == [
        *run.stored.progress.stages,
        run.steps,
    ]
    assert files_in(folder) == before


@pytest.mark.slow
def test_a_resume_that_keeps_an_earlier_table_says_so_and_so_does_its_film(train, monkeypatch):
    validation = {"tables": 3, "episodes": 2}
    run = train("grid", **CORRIDOR, epsilon=0.2, copies=4, steps=2000, validation=validation)
    learned = run.stored.progress.best_steps
    assert "earlier table" not in run.summary.words

    # With γ = 0 it forgets the way to the goal.
    run.resume(4000, settings={"gamma": 0.0, "alpha": 1.0})
    stages = []
    monkeypatch.setattr(film, "write_frames", lambda path, *_: path.write_bytes(b""))
    monkeypatch.setattr(film, "SidePanel", spying(film.SidePanel, stages))
    robosim.load(run.folder).film()

    assert f"keeps an earlier table, from step {learned:,}," in run.summary.words
    assert stages[0][2][-1].caption == f"After {learned:,} steps"


def spying(function, calls):
    return lambda *arguments: calls.append(arguments) or function(*arguments)
