"""A reward, features and a controller's class, given in Python."""

from pathlib import Path

import numpy as np
import pytest
from driving import files_in, here

import robosim
from robosim import BadInput

CORRIDOR = {"layout": "S..G", "step_limit": 20, "discount": 0.5}
LEAN = {"feature": "lean", "edges": [-0.05, 0, 0.05]}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def column(step):
    return step.after["column"]


def lean(view):
    return view["angle"] + 0.3 * view["angular_velocity"]


def test_a_reward_replaces_the_scenes_in_training_only():
    keys = CORRIDOR | {"epsilon": 1.0, "alpha": 1.0}
    run = robosim.train("grid", steps=4000, settings=keys, reward=column)

    # Staying in column 2 earns 2 + 1 + 1/2 … = 4, which beats the goal's 3.
    assert run.q[:3].max(axis=1) == pytest.approx([3, 4, 4], abs=1e-6)
    assert robosim.load(run).evaluate(1).mean_return == -20


def test_a_run_goes_on_only_with_its_own_reward():
    robosim.train("grid", steps=64, settings=CORRIDOR, reward=column, out="a")
    before = files_in(Path("a"))

    with pytest.raises(BadInput, match=r"needs its reward again: robosim.load\('a', reward=…\)"):
        here("train", "a", "--resume", "--steps", 128)
    with pytest.raises(BadInput, match="needs its reward"):
        robosim.load("a").resume(128)
    with pytest.raises(BadInput, match="not the function that trained"):
        robosim.train("a", resume=True, steps=128, reward=lambda step: -column(step))
    assert files_in(Path("a")) == before

    again = robosim.load("a", reward=lambda it: it.after.observation[:, 1])
    assert again.resume(128).steps == 128 and "reward" in repr(robosim.load("a"))


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda step: step.after.observation, r"shape \(1,\), but it returned the shape \(1, 2\)"),
        (lambda step: step.reward.sum(), r"the shape \(\)"),
        (lambda step: None, "it returned None"),
        (lambda step: step.reward * np.nan, "NaN"),
        (lambda step: step.after["colum"], r"test_functions.py, line \d+: .*did you mean 'column'"),
        (-1, "give a function"),
    ],
)
def test_a_faulty_reward_is_named_before_a_folder_is_made(reward, message):
    with pytest.raises(BadInput, match=f"^reward.*{message}"):
        robosim.train("grid", reward=reward)
    assert not files_in(Path())


def test_a_function_that_would_do_nothing_is_refused():
    with pytest.raises(BadInput, match="random does not learn"):
        robosim.train("grid", "random", reward=column)
    with pytest.raises(BadInput, match="no axis uses 'lean'"):
        robosim.train("cartpole", features={"lean": lean})


@pytest.mark.parametrize(
    ("controller", "more"),
    [
        ("q-learning", {"validation": {"tables": 2, "episodes": 1}}),
        ("td-lambda", {"abstraction.tilings": 4, "abstraction.mirror": False}),
        *((it, {}) for it in ("sarsa", "q-lambda", "actor-critic", "monte-carlo", "dyna-q")),
        *((it, {}) for it in ("prioritized-sweeping", "prediction", "bandit")),
    ],
)
@pytest.mark.slow
def test_a_feature_that_copies_a_field_learns_the_same_tables(controller, more):
    def run(feature, **functions):
        axes = [{"feature": feature, "edges": [-0.05, 0, 0.05]}, {"feature": "velocity", "bins": 2}]
        keys = {"abstraction.axes": axes, "time_limit": 0.4, "validation": False} | more
        return robosim.train(
            "cartpole", controller, steps=400, copies=4, settings=keys, **functions
        )

    theirs, mine = run("angle"), run("mine", features={"mine": lambda view: view["angle"]})

    np.testing.assert_equal(mine.tables, theirs.tables)
    assert mine.evaluate(2) == theirs.evaluate(2)


@pytest.mark.slow
def test_a_run_with_features_is_drawn_filmed_and_asks_for_them_elsewhere():
    keys = {"abstraction.axes": [LEAN], "time_limit": 0.2}
    run = robosim.train("cartpole", steps=320, settings=keys, features={"lean": lean}, out="a")
    steps = run.rollout()

    np.testing.assert_allclose(steps["lean"], lean(steps))
    np.testing.assert_array_equal(run.q, run.q[::-1, ::-1])  # its mirror image was found
    assert run.plot()._repr_png_() and Path(run.film()).is_file()
    with pytest.raises(BadInput, match=r"robosim.load\('a', features={'lean': …}\)"):
        here("eval", "a")
    with pytest.raises(BadInput, match="not the function"):
        robosim.load("a", features={"lean": lambda view: view["angle"]})
    assert robosim.load("a", features={"lean": lean}).evaluate(2) == run.evaluate(2)
    again = robosim.train("cartpole", steps=32, settings=keys, features={"lean": lean}, reuse=run)
    assert again.tables["visits"].sum() > run.tables["visits"].sum()


@pytest.mark.parametrize(
    ("feature", "axis", "message"),
    [
        (lambda view: view["angle"] + 1, LEAN, "neither stays the same in the mirror"),
        (lean, {"feature": "lean", "bins": 4}, "give its bins a span"),
        (lambda view: view["angle"][:1], LEAN, "the feature 'lean' must return"),
    ],
)
def test_a_faulty_feature_is_named(feature, axis, message):
    with pytest.raises(BadInput, match=message):
        robosim.train("cartpole", settings={"abstraction.axes": [axis]}, features={"lean": feature})


def test_a_class_starts_from_its_parents_settings_and_is_asked_for_elsewhere():
    from robosim_controllers.sarsa import Sarsa

    class Mine(Sarsa):
        pass

    keys = CORRIDOR | {"train.sarsa.alpha": 0.7}
    mine, theirs = (robosim.train("grid", it, steps=320, settings=keys) for it in (Mine, Sarsa))

    np.testing.assert_array_equal(mine.q, robosim.load(theirs).q)
    with pytest.raises(BadInput, match="controller=Mine"):
        robosim.load(mine)
    assert robosim.load(mine, controller=Mine).resume(640).evaluate(1).mean_steps == 3
    assert robosim.evaluate(mine, "random", episodes=1).controller == "random"
