"""The building against arithmetic, its dispatchers, and learning from steps of unequal length."""

from types import SimpleNamespace

import numpy as np
import pytest
from driving import train
from robosim_controllers import ppo
from robosim_controllers.dqn.network import forward
from scipy.special import huber

from robosim.errors import BadInput
from robosim.kinds.lifts import world as lifts
from robosim.kinds.lifts.building import PASS, PERSON, STOP
from robosim.learning.controller import Context, Step, View
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan
from robosim.world.loader import load_scene
from robosim.world.world import build_world

RULES = ("sectors", "longest-wait", "highest-first")


def hour_of(keys, choose, seed=0):
    """Play one episode. Return its last reply, its people as they ended, and its duration."""
    world, ended, seconds = build_world(load_scene("lifts", keys)), [], 0.0
    world.reset(seed)
    world.measuring = True
    world.begin = lambda copies: ended.append(world._arrived(0)[0]) or world._faced
    while not ended:
        reply = world.step(np.array([choose()]))
        seconds += reply["duration"][0]
    return reply, ended[0], seconds


def at_random(seed):
    rng = np.random.default_rng(seed)
    return lambda: rng.integers(2)


@pytest.mark.parametrize(
    ("choices", "floors_run", "turns_before", "turns_after"),
    [([STOP], 4, 0, 1), ([PASS, STOP], 9 + 5, 1, 0)],
)
def test_a_lone_trip_takes_the_time_that_arithmetic_gives(
    monkeypatch, choices, floors_run, turns_before, turns_after
):
    person = np.zeros(1, PERSON)
    person[["arrived", "origin", "entering", "leaving"]] = 2.0, 4, 0.8, 1.3
    monkeypatch.setattr(lifts, "draw_people", lambda *_: person.copy())

    reply, _, seconds = hour_of({"cars": 1}, iter(choices).__next__)

    wait = floors_run * 1.45 + turns_before + 7.19 / 2 - 2.0
    ride = 0.8 + turns_after + 4 * 1.45 + 7.19 + 1.3
    assert reply["figures"]["mean_wait"][0] == pytest.approx([wait, 1])
    assert reply["figures"]["mean_system_time"][0] == pytest.approx([wait + ride, 1])
    assert reply["score"][0] == pytest.approx(-(wait**2))
    assert seconds == pytest.approx(2.0 + wait + ride - 1.3 - 4 * 1.45)  # from choice to last exit


@pytest.mark.parametrize(
    "keys",
    [
        {"capacity": 6, "up_traffic": 4},
        {"floors": 3, "cars": 1, "capacity": 1, "interfloor": 1, "down_traffic": [20]},
        {"floors": 25, "cars": 7, "capacity": 3, "stop_time": 0, "down_traffic": [0, 30]},
    ],
)
def test_nobody_is_lost_and_no_car_is_overfull_or_too_quick(keys):
    reply, people, _ = hour_of(keys, at_random(0))
    scene = load_scene("lifts", keys)

    assert reply["terminated"][0] and abs(len(people) - scene.rates.sum()) < 4 * len(people) ** 0.5
    assert np.isfinite(people["delivered"]).all() and (people["arrived"] <= people["boarded"]).all()
    least = abs(people["origin"] - people["destination"]) * 1.45 + scene.stop_time
    assert (people["delivered"] - people["boarded"] > least).all()
    boarded, delivered = people["boarded"], people["delivered"] - 1e-9
    aboard = (boarded <= boarded[:, None]) & (boarded[:, None] < delivered)
    assert (aboard & (people["car"] == people["car"][:, None])).sum(axis=1).max() == scene.capacity
    assert reply["score"][0] == pytest.approx(-np.mean((boarded - people["arrived"]) ** 2))


def test_every_policy_meets_the_same_people():
    one, other = (hour_of({}, at_random(seed), seed=3)[1] for seed in (1, 2))
    drawn = ["arrived", "origin", "destination", "entering", "leaving"]

    assert (one[drawn] == other[drawn]).all() and (one["boarded"] != other["boarded"]).any()


def test_an_hour_in_which_nobody_comes_ends_at_once():
    reply, people, _ = hour_of({"down_traffic": [1e-9]}, lambda: STOP)

    assert (len(people), reply["length"][0], reply["score"][0]) == (0, 1, 0)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"floors": 1}, "floors"),
        ({"cars": 0}, "cars"),
        ({"capacity": 0}, "capacity"),
        ({"floor_time": 0}, "floor_time"),
        ({"down_traffic": [-1]}, "down_traffic"),
        ({"down_traffic": [0]}, "must bring some"),
        ({"up_traffic": 1000}, "at most 20,000"),
    ],
)
def test_an_impossible_building_is_refused(keys, words):
    with pytest.raises(BadInput, match=words):
        load_scene("lifts", keys)


def test_a_brief_reply_says_how_long_its_step_took(client):
    with client.open("lifts", 2) as whole, client.open("lifts", 2) as brief:
        whole.reset(0), brief.reset(0)
        durations = brief.ask("step", action=[1, 1], parts=["reward"])["duration"]

        assert durations.tolist() == whole.step([1, 1])["duration"].tolist() and durations.all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["q-learning", "sarsa", "td-lambda", "q-lambda", "monte-carlo", "examples/first_learner.py"],
)
def test_a_table_discounts_by_the_duration(name):
    plan = make_plan("lifts", name, {"alpha": 1.0, "gamma": 0.5, "initial_value": 16.0})
    agent, world = plan.new_agent(), SimpleNamespace(spec=build_world(plan.scene).spec)
    learner = plan.controller(Context(agent, world, np.array([0]), np.random.default_rng(0), True))
    before, after = (View(np.zeros((1, 0)), np.array([n]), np.ones((1, 2), bool)) for n in (0, 1))
    time_out = np.array([False]), np.array([True]), np.array([4])

    learner.learn(Step(before, np.array([1]), np.array([-1.0]), after, *time_out, np.array([3.0])))

    assert agent.tables["q"][0, 0, 1] == -1 + 0.5**3 * 16


@pytest.mark.slow
def test_a_replayed_step_keeps_its_own_discount(client):
    progress = train(client, "lifts", "dqn", steps=40, copies=1, n_step=1)[1]
    discounts = progress.agent.tables["replay discount"][0, :40]

    assert np.prod(discounts, dtype=float) == pytest.approx(0.99**progress.simulated_seconds, 1e-4)
    assert progress.simulated_seconds > 100


def test_a_model_without_durations_is_refused(client):
    with pytest.raises(BadInput, match="unequal times"):
        train(client, "lifts", "dyna-q", steps=10)


def test_advantages_follow_each_steps_decay():
    found = ppo.advantages(np.array([1.0, 2.0, 8.0]), np.array([0.5, 0.25, 0.9]))

    assert found.tolist() == [1 + 0.5 * (2 + 0.25 * 8), 2 + 0.25 * 8, 8]


def test_ppos_gradient_is_that_of_its_loss():
    rng, rows = np.random.default_rng(0), np.arange(40)
    network = [rng.normal(0, 0.5, shape) for shape in ((4, 5), (6, 4))]
    allowed = np.column_stack([np.ones((40, 2), bool), rows % 2 == 0])
    earlier = np.log(rng.uniform(0.2, 0.6, 40))
    batch = ppo.Samples(
        rng.normal(size=(40, 3)), allowed, rows // 20, earlier, *rng.normal(size=(2, 40))
    )

    def loss():
        outputs = forward(network, batch.inputs)[-1]
        pi = np.exp(outputs[:, :-1]) * allowed
        pi /= pi.sum(axis=1, keepdims=True)
        rho, error = pi[rows, batch.action] / np.exp(earlier), abs(outputs[:, -1] - batch.target)
        gain = np.minimum(rho * batch.advantage, rho.clip(0.8, 1.2) * batch.advantage)
        entropy = -(pi * np.log(pi + 1e-300)).sum(axis=1)
        return np.mean(huber(2, error) / 2 - gain - 0.3 * entropy)

    for layer, gradient in zip(network, ppo.gradient_of(network, batch, 0.2, 0.3, 2), strict=True):
        for entry in np.ndindex(layer.shape):
            before = loss()
            layer[entry] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[entry], abs=1e-5)


@pytest.mark.slow
def test_a_short_training_beats_every_rule_and_every_rule_beats_chance(client):
    def squared_wait(plan, agent):
        results = evaluate(client, plan.controller, agent, plan.scene, 20)
        return results.pooled()["mean_squared_wait"]

    plans = [make_plan("lifts", name) for name in ("random", *RULES)]
    chance, *rules = (squared_wait(plan, plan.new_agent()) for plan in plans)
    plan, progress = train(client, "lifts", "ppo", steps=1_000_000, copies=512)

    assert squared_wait(plan, progress.agent) < min(rules) and max(rules) < chance
