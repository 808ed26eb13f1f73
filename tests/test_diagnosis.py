"""Advice is right, or absent. Each cause is provoked, and its advice is followed."""

import re

import pytest

import robosim

CORRIDOR = {"rows": 1, "columns": 20, "obstacles": 0, "step_limit": 60, "epsilon": 0.1}
ARENA = {"engine": "equations", "steps": 12_000, "copies": 128}
POLE = {
    "controller": "q-lambda",
    "engine": "equations",
    "steps": 20_000,
    "validation": False,
    "track_limit": 0.3,
}


@pytest.fixture
def train(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda scene, **keys: robosim.train(scene, settings=keys, connect=address)


def test_an_under_trained_corridor_is_told_to_go_on_and_then_learns(train):
    run, causes = train("grid", **CORRIDOR, steps=800), []

    while found := run.summary.diagnosis:
        causes.append(found["cause"])
        assert run.summary.words.endswith(found["flag"].removeprefix("--resume"))
        run.resume(int(found["flag"].split()[-1]))

    assert causes == ["untried actions"] and run.summary.test.success_rate == 1


@pytest.mark.parametrize(
    "keys",
    [
        {"columns": 20, "step_limit": 5, "steps": 800},  # the goal is out of reach
        {"columns": 9, "step_limit": 10, "slip": 0.3, "steps": 16_000},  # it takes luck
    ],
)
def test_more_training_is_not_advised_where_the_optimal_policy_fails_too(train, keys):
    summary = train("grid", **CORRIDOR | keys).summary

    assert summary.test.success_rate < 0.9
    assert summary.diagnosis is None or summary.diagnosis["cause"] == "steady approach"


@pytest.mark.slow
def test_the_best_possible_policy_on_the_frozen_lake_gets_no_advice(train):
    summary = train("gym:FrozenLake-v1", steps=120_000).summary

    assert 0.65 < summary.test.success_rate < 0.85 and summary.diagnosis is None


@pytest.mark.slow
def test_a_track_that_lies_in_one_bin_is_named_and_one_that_does_not_is_not(train):
    inherited = train("swingup", **POLE).summary
    axes = [{"feature": "position", "edges": [-0.1, 0.1]}, {"feature": "angle", "edges": [0.0]}]
    mended = train("swingup", **POLE, abstraction={"axes": axes}).summary

    assert inherited.diagnosis["cause"] == "one bin"
    assert re.search(
        r"'cart position', -0\.[23]\d* to 0\.[23]\d* m, lies in one bin", inherited.words
    )
    assert mended.test.success_rate == 0 and mended.diagnosis is None


@pytest.mark.slow
def test_more_time_is_advised_only_if_it_is_enough(train):
    short, hopeless = (train("arena", **ARENA, time_limit=limit) for limit in (6, 1))

    assert short.summary.diagnosis["flag"] == "--set time_limit=12"
    assert short.evaluate(50, settings={"time_limit": 12}).success_rate > 0.5
    assert hopeless.summary.diagnosis is None


def test_a_rover_that_has_seen_next_to_nothing_is_told_to_go_on(train):
    found = train("arena", **ARENA | {"steps": 64}).summary.diagnosis

    assert (found["cause"], found["flag"]) == ("unvisited states", "--resume --steps 10000")


def test_predictions_are_not_blamed_for_their_policy(train):
    summary = train("random-walk").summary

    assert summary.test.success_rate < 0.9 and summary.diagnosis is None
