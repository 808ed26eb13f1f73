"""Exact values on large grids take little work, or are left out."""

from types import SimpleNamespace

import numpy as np
import pytest
from driving import train
from test_grids import METHODS, model_of

from robosim.planning import dynamic
from robosim.runs.playback import optimality, why_unmeasured
from robosim.studies.measures import GreedyJudge


def run_on(client, **keys):
    plan, progress = train(client, "grid", steps=16, copies=1, validation=False, **keys)
    return SimpleNamespace(plan=plan, progress=progress)


@pytest.mark.parametrize("method", METHODS)
def test_a_slippery_grid_needs_fewer_sweeps_than_its_path_has_steps(method):
    model = model_of("grid", rows=120, columns=120, slip=0.2)

    solution = method(model)

    assert solution.iterations < (119 if method is dynamic.value_iteration else 3)
    assert model.action_values(solution.values).max(axis=1) == pytest.approx(solution.values, 1e-9)
    assert dynamic.policy_values(model, solution.policy) == pytest.approx(solution.values, 1e-7)


def test_a_model_of_several_windows_settles_on_the_optimal_values():
    model = model_of("grid", rows=200, columns=200, obstacles=4000, slip=0.2)
    assert model.states > 2 * dynamic.WINDOW

    values = dynamic.value_iteration(model).values

    assert model.action_values(values).max(axis=1) == pytest.approx(values, 1e-9)


def test_a_report_says_that_it_leaves_out_the_value_on_a_huge_grid(client):
    run = run_on(client, rows=400, columns=400)

    assert optimality(client, run) is None
    assert "left out" in why_unmeasured(run)


def test_a_policy_that_only_slips_to_the_goal_gets_no_value_made_of_rounding(client):
    run = run_on(client, rows=1, columns=40, obstacles=0, slip=0.1, slip_to="others")
    run.progress.policy["q"][0][:] = [0, 0, 0, 1]  # left, which takes some 27³⁸ steps

    assert optimality(client, run).learned == -np.inf


def test_a_policy_loses_nothing_in_cells_where_it_can_never_be(client):
    plan, progress = train(client, "cliff", steps=16)
    progress.policy["q"][0][:] = [0, 0, 1, 0]  # down

    regret = optimality(client, SimpleNamespace(plan=plan, progress=progress)).regret.reshape(4, 12)

    assert regret[2, 1] == pytest.approx(100 + 13 - 11)  # a fall, and the way from the start
    assert not regret[3, 1:].any()


def test_no_detour_is_given_where_the_limit_cuts_every_policy_short():
    model = model_of("grid", rows=1, columns=30, obstacles=0)

    measures = GreedyJudge(model, 10).measures(np.zeros((1, 30, 4)))

    assert measures["greedy_steps"] == pytest.approx([10])
    assert np.isnan(measures["detour"]).all()


@pytest.mark.parametrize("keys", [{}, {"discount": 0.9}, {"reward": {"step": 0.0, "goal": 1.0}}])
def test_a_very_large_grid_gets_the_same_values_without_a_linear_solve(keys, monkeypatch):
    model = model_of("grid", rows=30, columns=30, obstacles=200, slip=0.2, **keys)
    expected = dynamic.value_iteration(model).values
    monkeypatch.setattr(dynamic, "VERY_MANY_STATES", 0)
    monkeypatch.delattr(dynamic.linalg, "spsolve")

    assert dynamic.value_iteration(model).values == pytest.approx(expected, 1e-7)
