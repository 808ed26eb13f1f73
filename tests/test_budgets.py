"""Schedules follow the budget, the budget follows the problem, and a test has the last word."""

import numpy as np
import pytest
from driving import files_in, here

import robosim
from robosim.errors import BadInput
from robosim.runs.starting import new_run
from robosim.training.plan import make_plan
from robosim.training.progress import History, returns_are_rising
from robosim.training.training import Training

OPEN_FLOOR = {"rows": 10, "columns": 10, "obstacles": 0, "step_limit": 100, "epsilon": 0.1}
ROUNDS = {**OPEN_FLOOR, "steps": [1024, 2**20]}
CORRIDOR = {"rows": 1, "columns": 9, "obstacles": 0, "epsilon": 0.1}


@pytest.fixture
def train(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda scene, controller=None, **keys: robosim.train(
        scene, controller, settings=keys, connect=address
    )


@pytest.mark.parametrize(
    ("scene", "keys", "steps"),
    [
        ("arena", {}, 37_500),
        ("arena", {"steps": 400_000}, 300_000),
        ("cartpole", {"steps": 70_000}, 10_000),
        ("cartpole", {"episodes": 5}, 100_000),
        ("cartpole", {"steps": 70_000, "epsilon": {"steps": 123}}, 123),
        ("grid", {"steps": 1000, "epsilon": {"steps": {"share": 0.25}}}, 250),
    ],
)
def test_a_share_stretches_with_the_budget_and_a_count_does_not(scene, keys, steps):
    assert make_plan(scene, None, keys).parameters.epsilon.steps == steps


@pytest.mark.slow
def test_a_resumed_run_keeps_its_schedule(train):
    run = train("grid", **CORRIDOR | {"epsilon": {"steps": {"share": 0.5}}}, steps=640)

    assert run.resume(1280).stored.plan.parameters.epsilon.steps == 320


@pytest.mark.parametrize(("line", "steps"), [("steps = 500", 500), ("episodes = 5", 200_000)])
def test_a_users_budget_is_fixed(tmp_path, line, steps):
    (path := tmp_path / "mine.toml").write_text(f'extends = "grid"\n[train]\n{line}')

    assert make_plan(str(path)).budget.steps == steps


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"steps": [9, 8]}, "the fewest first"),
        ({"steps": [1, 2, 3]}, "steps"),
        ({"steps": [8, 9], "episodes": 1}, "one number"),
        ({"validation": {"episodes": [9, 8]}}, "the fewest first"),
        ({"epsilon": {"steps": {"share": -1}}}, "share"),
    ],
)
def test_a_budget_that_means_nothing_is_refused(keys, words):
    with pytest.raises(BadInput, match=words):
        make_plan("grid", None, keys)


@pytest.mark.slow
def test_training_goes_on_until_the_policy_is_good_and_then_stays_finished(train, address):
    short, run, again = (train("grid", **it) for it in (ROUNDS | {"steps": 1024}, ROUNDS, ROUNDS))
    before = files_in(run.folder)

    said = here("train", run.folder, "--resume", "--connect", address)
    here("train", run.folder, "--resume", "--steps", run.steps, "--connect", address)

    assert (short.summary.test.success_rate, run.summary.test.success_rate) == (0, 1)
    assert run.steps in [2**n for n in range(11, 17)]
    np.testing.assert_array_equal(run.q, again.q)
    assert files_in(run.folder) == before and said["steps"] == run.steps
    assert run.resume(run.steps + 64).steps == again.steps + 64


def test_a_good_first_round_is_the_run_of_a_fixed_budget(train):
    fixed, free = (train("grid", **CORRIDOR, steps=it) for it in (6400, [6400, 64_000]))

    assert free.steps == 6400
    np.testing.assert_array_equal(free.q, fixed.q)


def test_training_stops_at_the_cap_or_when_nothing_improves(train):
    assert train("grid", **ROUNDS | {"steps": [256, 640]}).steps == 640
    assert train("grid", **CORRIDOR, step_limit=3, steps=[3200, 10**6]).steps == 12_800
    assert train("grid", "random", step_limit=3, steps=[64, 10**6]).steps == 64


def test_a_run_that_is_stopped_in_a_later_round_takes_it_up_again(client, address, tmp_path):
    with new_run(client, "grid", None, ROUNDS, 0, tmp_path / "run") as stored:
        training = Training(client, stored.plan, progress := stored.progress)
        training.listeners.append(lambda *_: setattr(training, "stopped", progress.steps > 1500))
        training.run()
        stored.save()
    run = robosim.load(tmp_path / "run", connect=address)

    assert run.stored.progress.share_of(stored.plan.budget) == run.steps / 2048
    assert run.resume().summary.test.success_rate == 1


@pytest.mark.parametrize(("gain", "rising"), [(0, False), (-2, False), (2, True)])
def test_returns_rise_only_by_more_than_their_noise(gain, rising):
    rows = (history := History()).extend(4000)
    rows["step"] = np.arange(4000)
    rows["return"] = np.random.default_rng(0).normal(np.linspace(0, gain, 4000))

    assert returns_are_rising(history) == rising


def test_the_last_words_are_those_of_a_test_that_eval_repeats(train):
    run = train("grid", **CORRIDOR, slip=0.3, step_limit=14, steps=3200)
    summary, again = run.summary, run.evaluate(100)

    assert summary.test == {**again, "cut_at": None} and 0 < again.success_rate < 1
    assert again.words in summary.words and again.words in repr(run)
    assert "still exploring" not in summary.words


def test_long_episodes_are_cut_and_said_to_be(train):
    summary = train("grid", "random", rows=150, columns=150, step_limit=10**9, steps=32).summary

    assert summary.test.cut_at == summary.test.mean_steps == 2000
    assert "robosim eval" in summary.words and summary.diagnosis is None
