import gc
import tracemalloc
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from driving import played, train

from robosim.errors import BadInput
from robosim.learning.controller import Agent, Controller
from robosim.training.evaluation import evaluate, wilson_interval
from robosim.training.loop import TEST, TRAINING, VALIDATION, Setup, open_batches
from robosim.training.plan import make_plan
from robosim.training.training import Progress, Training


def test_the_robot_learns_the_arena_and_driving_straight_does_not(client):
    learned = played(client, *train(client, "arena", steps=12_000), episodes=32)
    straight = played(client, *train(client, "arena", "straight", steps=1), episodes=32)

    assert learned.success.mean() > 0.9
    assert straight.success.mean() < 0.4
    assert set(straight.outcome) == {"goal", "collision"}


@pytest.mark.parametrize("controller", ["q-learning", "td-lambda", "actor-critic"])
@pytest.mark.slow
def test_the_pole_learns_to_stand(client, controller):
    plan, progress = train(client, "cartpole", controller, steps=100_000, copies=128)

    assert played(client, plan, progress, 16).length.mean() >= 475


def test_random_pushes_drop_the_pole(client):
    results = played(client, *train(client, "cartpole", "random", steps=1), episodes=200)

    assert results.length.mean() == pytest.approx(22, abs=4)  # as is known of Gymnasium's


def test_validation_counts_against_the_budget_and_keeps_its_best(client):
    validation = {"tables": 5, "episodes": 4, "scene": {"time_limit": 2.0}}

    _, progress = train(client, "cartpole", steps=10_000, validation=validation)

    assert progress.agent.steps < progress.steps <= 10_000
    assert progress.policy is progress.best


VALIDATED = {
    "steps": 10_000,
    "epsilon": {"steps": 100_000},
    "validation": {"tables": 5, "episodes": 4, "scene": {"time_limit": 2.0}},
}


def longer(plan, steps):
    return replace(plan, budget=msgspec.structs.replace(plan.budget, steps=steps))


@pytest.mark.parametrize("keys", [VALIDATED, {"steps": 1000, "validation": False}, {"episodes": 9}])
def test_a_finished_run_takes_no_more_steps(client, keys):
    plan, progress = train(client, "cartpole", **keys)
    steps, policy = progress.steps, progress.policy

    Training(client, plan, progress).run()

    assert progress.steps == steps and progress.policy is policy
    assert progress.finished(plan)
    assert "episodes" in keys or not progress.finished(longer(plan, 10_001))


def test_a_chosen_table_survives_an_interrupt_and_beats_worse_ones(client):
    plan, progress = train(client, "cartpole", **VALIDATED)
    chosen, plan = progress.best["q"].copy(), longer(plan, 20_000)
    training = Training(client, plan, progress)
    training.listeners.append(lambda *_: setattr(training, "stopped", True))
    training.run()
    assert (progress.policy["q"] == chosen).all() and not progress.finished(plan)

    progress.agent.tables["q"][..., 0] = 1e6  # from now on it only pushes left
    progress.agent.parameters = msgspec.structs.replace(plan.parameters, alpha=0.0)
    Training(client, plan, progress).run()
    assert (progress.policy["q"] == chosen).all() and 15_000 < progress.steps <= 20_000


@pytest.mark.slow
def test_tables_played_one_by_one_have_the_same_winner(client, monkeypatch):
    _, together = train(client, "cartpole", **VALIDATED)
    monkeypatch.setattr("robosim.training.training.GROUP_BYTES", 1)
    monkeypatch.setattr("robosim.training.training.Validator.cost", lambda _, count: count * 400)
    _, singly = train(client, "cartpole", **VALIDATED)

    assert (singly.agent.tables["q"] == together.agent.tables["q"]).all()
    assert (singly.best["q"] == together.best["q"]).all()


def test_a_model_that_grows_can_be_validated(client):
    keys = {"validation": {"tables": 4, "episodes": 1}, "step_limit": 20, "epsilon": 1.0}
    _, progress = train(client, "four-rooms", "dyna-q", steps=600, copies=4, **keys)

    assert progress.best and progress.agent.tables["model_outcomes"].shape[1] > 256


def fine_bins(*counts):
    features = ("position", "velocity", "angle")
    axes = [
        {"feature": f, "bins": n, "span": [-1, 1]} for f, n in zip(features, counts, strict=True)
    ]
    return {"axes": axes, "mirror": False}


def peak_bytes(call):
    """Return the peak with no collection of cycles, which may or may not come in time."""
    gc.disable()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.slow
def test_validation_takes_a_small_multiple_of_the_tables_memory(client):
    train(client, "cartpole", steps=100)  # so that compiling is not counted
    keys = {"tables": 12, "episodes": 1, "scene": {"time_limit": 0.2}}
    bins, size = fine_bins(100, 100, 100), 2 * 10**6 * 2 * 8

    peak = peak_bytes(
        lambda: train(client, "cartpole", steps=2000, abstraction=bins, validation=keys)
    )

    assert 3 * size < peak < 4 * size  # the latest tables, the early ones and the best


@pytest.mark.parametrize("name", ["dyna-q", "prioritized-sweeping"])
def test_tables_past_the_limit_are_refused_before_any_is_made(client, name):
    axes = [{"feature": it, "bins": 2000, "span": [-1, 1]} for it in ("x", "y")]
    plan = make_plan("arena", name, {"abstraction": {"axes": axes, "mirror": False}})

    def attempt():
        with pytest.raises(BadInput, match="the limit is 1,000 MB"):
            Training(client, plan, Progress(Agent(plan.parameters, learners=2))).run()

    assert peak_bytes(attempt) < 30e6


def test_an_episode_budget_is_met_exactly(client):
    _, progress = train(client, "cartpole", episodes=50)

    assert len(progress.history) == 50


class PushLeft(Controller):
    def act(self, view):
        return np.zeros(self.spec.copies, int)


def test_episode_i_is_the_same_however_many_are_played(client):
    plan = make_plan("cartpole")

    few, many = (
        evaluate(client, PushLeft, Agent(plan.parameters), plan.scene, episodes).length
        for episodes in (20, 700)
    )

    assert few.tolist() == many[:20].tolist()
    assert many.min() > 0 and len(set(few)) > 1


def test_training_validation_and_test_never_share_an_episode(client):
    plan = make_plan("cartpole", keys={"train": {"start_spread": [0.05] * 4}})
    starts = set()
    for purpose in (TRAINING, VALIDATION, TEST):
        setup = Setup(PushLeft, Agent(plan.parameters), plan.scene, 64, purpose, (0,))
        with open_batches(client, setup) as batches:
            starts |= {start[0] for batch in batches for start in batch.reply["observation"]}

    assert len(starts) == 3 * 64


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
