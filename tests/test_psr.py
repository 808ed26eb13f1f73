"""Learning a PSR from experience alone."""

import itertools

import numpy as np
import pytest
from driving import played, train
from robosim_controllers.psr import FittedPsr
from robosim_controllers.psr.record import StepRecord
from robosim_controllers.psr.refinement import Counts

from robosim.client.connection import RemoteWorld
from robosim.errors import BadInput
from robosim.learning.controller import Agent
from robosim.planning.pomdp import BeliefModel, Signals
from robosim.planning.psr import exact_psr
from robosim.runs import checkpoint
from robosim.studies.measures import prediction_error
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan, retuned
from robosim.training.training import Progress, Training
from robosim.world.world import build_world

# Four cells in a row, which look alike but for the ends. Only memory tells the middle two apart.
CORRIDOR = {"layout": "S...G", "lost": True, "sensor_noise": 0.0, "slip": 0.2, "discount": 0.9}


@pytest.fixture
def no_back_door(monkeypatch):
    """Fail if anything is asked of a world but to reset, step and close, with no look."""
    ask, start_step = RemoteWorld.ask, RemoteWorld.start_step

    def guarded(world, op, **fields):
        assert op in ("reset", "close") and "look" not in fields
        return ask(world, op, **fields)

    def plain_step(world, action, parts=None):
        return start_step(world, action, parts=parts)

    monkeypatch.setattr(RemoteWorld, "ask", guarded)
    monkeypatch.setattr(RemoteWorld, "start_step", plain_step)


def test_forward_backward_agrees_with_adding_up_every_path():
    rng, signals = np.random.default_rng(0), Signals(np.array([[0.0, 0, 0], [1, 0, 0]]))
    counts = Counts(rng.random((2, 2, 3, 3)), rng.random(3), signals)
    action, signal = rng.integers(2, size=(2, 4))
    psr, expected = counts.psr(), np.zeros((2, 2, 3, 3))
    for path in map(np.array, itertools.product(range(3), repeat=5)):
        steps = (action, signal, path[:-1], path[1:])
        np.add.at(expected, steps, psr.start[path[0]] * psr.operators[steps].prod())
    chance = expected.sum() / 4

    twice = StepRecord(np.tile(action, 2), np.tile(signal, 2), np.arange(8) % 4 == 0, 2, signals)
    posterior = counts.posterior(twice)

    assert posterior.likelihood == pytest.approx(2 * np.log(chance))
    assert posterior.counts.steps == pytest.approx(2 * expected / chance)


def test_prediction_error_is_total_variation():
    truth = build_world(make_plan("tiger").scene).pomdp
    model = BeliefModel.of(truth, heed_rewards=True)
    psr = exact_psr(model)
    unheard_of = Signals(model.signals.rows + 10)

    assert prediction_error(psr, model.signals, truth) == pytest.approx(0, abs=1e-9)
    assert prediction_error(psr, unheard_of, truth) == 1


@pytest.mark.slow
def test_each_method_learns_the_tiger_and_refining_predicts_best(client, no_back_door):
    plan, progress = train(client, "tiger", "psr", steps=100_000, copies=300, method="spectral")
    truth, errors = build_world(plan.scene).pomdp, []
    for method in ("spectral", "normalised", "refined"):
        progress.agent.parameters = retuned(plan.parameters, {"method": method})
        results = evaluate(client, plan.controller, progress.agent, plan.scene, 200)
        assert results.score.mean() > 70  # listening for ever: −100
        found = FittedPsr.from_tables(progress.policy)
        errors.append(prediction_error(found.psr, found.signals, truth))

    assert found.psr.rank == 2 and 0.015 > errors[0] > errors[1] > errors[2]
    assert found.psr.operators.min() > 0
    assert found.psr.operators.sum(axis=(1, 3)) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["normalised", "refined"])
def test_it_learns_where_episodes_end(client, method):
    run = train(client, "grid", "psr", steps=20_000, copies=30, method=method, **CORRIDOR)
    found = FittedPsr.from_tables(run[1].policy)

    assert prediction_error(found.psr, found.signals, build_world(run[0].scene).pomdp) < 0.05
    assert played(client, *run, 100).length.mean() < 3.6  # the best is 2.5 / 0.8


def test_a_run_that_was_stopped_while_gathering_goes_on(client, tmp_path):
    plan = make_plan("tiger", "psr", {"steps": 20_000, "copies": 100, "method": "normalised"})
    training = Training(client, plan, Progress(Agent(plan.parameters)))
    training.listeners.append(
        lambda *_: setattr(training, "stopped", training.progress.steps > 999)
    )
    training.run()
    checkpoint.write(tmp_path / "policy.npz", training.progress)

    progress, _ = checkpoint.read(tmp_path / "policy.npz", Agent(plan.parameters))
    assert 999 < progress.agent.tables["recorded"] < 2000
    Training(client, plan, progress).run()

    assert progress.agent.tables["recorded"] == progress.agent.tables["fitted_for"][0] == 18_000


@pytest.mark.parametrize(("steps", "copies"), [(3, 1), (60, 50), (40, 1), (300, 20)])
def test_too_little_experience_is_no_error(client, steps, copies):
    run = train(client, "tiger", "psr", steps=steps, copies=copies, step_limit=8)

    assert (played(client, *run, 2).length == 8).all()


def test_it_refuses_a_scene_with_too_many_observations(client):
    with pytest.raises(BadInput, match="limit is 256"):
        train(client, "grid", "psr", rows=20, columns=20)
