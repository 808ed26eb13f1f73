"""The classic controllers: their updates on paper, and what they learn against exact answers."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
from driving import played, train
from hypothesis import given
from hypothesis import strategies as st
from robosim_controllers import learned_model as learned
from robosim_controllers import prioritized_sweeping as priorities

from robosim.api.games import every_game, match
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.learning.controller import Agent, Context, Step, View
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.runs.folder import StoredRun
from robosim.training.plan import make_plan
from robosim.world.loader import load_scene
from robosim.world.world import build_world


def frozen(values, kind):
    """An array like those from the wire, so that each rule compiles only once."""
    array = np.array(values, kind)
    array.flags.writeable = False
    return array


class Paper:
    """A controller on a chain of four states, fed transitions by hand."""

    def __init__(self, name, q=None, **keys):
        keys = {"states": 4, "alpha": 0.5, "gamma": 0.5, "epsilon": 0.0, **keys}
        plan = make_plan("random-walk", name, keys)
        world = SimpleNamespace(spec=build_world(plan.scene).spec)
        agent = Agent(plan.parameters, {"q": np.array([q], float)} if q else {})
        context = Context(agent, world, np.zeros(1, np.int64), np.random.default_rng(0), True)
        self.controller, self.tables = plan.controller(context), agent.tables

    def view(self, state):
        return View(frozen([[state]], float), frozen([state], int), frozen([[1, 1]], bool))

    def feed(self, state, action, reward, next_state, end=None):
        terminated, ended = frozen([end == "terminal"], bool), np.array([end is not None])
        step = Step(
            self.view(state),
            np.array([action]),
            frozen([reward], float),
            self.view(next_state),
            terminated,
            ended,
            ended.astype(int),
        )
        self.controller.learn(step)
        self.controller.observe(step)

    @property
    def q(self):
        return self.tables["q"][0]


Q = [[2, 0], [4, 8], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("keys", "end", "future"),
    [
        ({}, None, 8),
        ({}, "time-out", 8),
        ({}, "terminal", 0),
        ({"expected": True, "epsilon": 0.5}, None, 0.25 * 4 + 0.75 * 8),
        ({"expected": True}, "terminal", 0),
    ],
)
def test_sarsa_on_paper(keys, end, future):
    paper = Paper("sarsa", Q, **keys)
    paper.feed(0, 0, 1.0, 1, end)
    assert paper.q[0, 0] == 2 + 0.5 * (1 + 0.5 * future - 2)


def test_sarsa_learns_from_the_action_that_it_then_takes():
    paper, taken = Paper("sarsa", Q, epsilon=1.0, alpha=1.0), set()
    for _ in range(20):
        paper.feed(0, 0, 0.0, 1)
        taken.add(action := paper.controller.act(paper.view(1))[0])
        assert paper.q[0, 0] == 0.5 * Q[1][action]
    assert taken == {0, 1}


def test_sarsa_lambda_with_no_trace_is_sarsa(client):
    keys = {"steps": 8000, "copies": 16}
    _, plain = train(client, "grid", "sarsa", **keys)
    _, traced = train(client, "grid", "td-lambda", **keys, **{"lambda": 0.0})
    assert plain.policy["q"].any()
    assert np.array_equal(plain.policy["q"], traced.policy["q"])


@pytest.mark.parametrize(("visit", "twice_visited"), [("first", 3), ("every", (3 + 4) / 2)])
def test_monte_carlo_averages_returns(visit, twice_visited):
    paper = Paper("monte-carlo", visit=visit, alpha={"start": 1.0, "visits": 1.0})
    paper.feed(0, 1, 1.0, 1)
    paper.feed(1, 0, 2.0, 0)
    assert not paper.q.any()
    paper.feed(0, 1, 4.0, 1, "terminal")  # the returns are 3, 4 and 4
    assert (paper.q[0, 1], paper.q[1, 0]) == (twice_visited, 4)


def test_monte_carlo_keeps_a_long_episode_and_bootstraps_a_time_out():
    paper = Paper("monte-carlo", Q, alpha=1.0, gamma=1.0)
    for step in range(300):
        paper.feed(2, 0, 1.0, 2 if step < 299 else 1, None if step < 299 else "time-out")
    assert paper.q[2, 0] == 300 + 8


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"lambda": 0.0}, [2, 0]),
        ({"lambda": 1.0, "traces": "accumulating"}, [2 * (1 + 0.25), 1]),
        ({"lambda": 1.0, "traces": "replacing"}, [2, 1]),
        ({"method": "monte-carlo"}, [0.5, 1]),
    ],
)
def test_prediction_on_paper(keys, expected):
    paper = Paper("prediction", **keys)
    paper.feed(0, 1, 0.0, 1)
    paper.feed(1, 0, 0.0, 0)
    paper.feed(0, 0, 4.0, 0, "terminal")
    assert paper.tables["v"][0, :2, 0].tolist() == expected


def test_prediction_follows_the_policy_that_it_is_given(client):
    keys = {"states": 3, "policy": [1, 3], "alpha": {"start": 1, "visits": 1}, "copies": 512}
    _, progress = train(client, "random-walk", method="monte-carlo", steps=60_000, **keys)
    wins = (1 - (1 / 3) ** np.arange(1, 4)) / (1 - (1 / 3) ** 4)  # the gambler's ruin
    assert progress.policy["v"][0, :, 0] == pytest.approx(2 * wins - 1, abs=0.04)


def test_ucb_tries_every_arm_and_then_weighs_doubt():
    paper = Paper("bandit", ucb=2.0, alpha={"start": 1.0, "visits": 1.0})
    for reward in (0.0, 1.0, 2.0):
        paper.feed(0, 0, reward, 0)
    assert paper.q[0, 0] == 1
    assert paper.controller.act(paper.view(0)) == [1]
    paper.feed(0, 1, 0.0, 0)  # 1 + 2 √(ln 5 / 3) = 2.46, against 0 + 2 √(ln 5) = 2.54
    assert paper.controller.act(paper.view(0)) == [1]
    paper.feed(0, 1, 0.0, 0)  # 2.55 against 1.89
    assert paper.controller.act(paper.view(0)) == [0]


def test_a_bandit_with_fixed_arms_keeps_what_it_learned(client):
    keys = {"means": [0.0, 1.0, 0.5], "step_limit": 20, "steps": 6000}
    plan, progress = train(client, "bandit", **keys)
    assert progress.policy["q"][0, 0] == pytest.approx([0, 1, 0.5], abs=0.2)
    assert played(client, plan, progress, 200).score.mean() == pytest.approx(20, abs=1)


def test_sweeping_carries_a_reward_back_in_order():
    paper = Paper("prioritized-sweeping", planning_steps=2)
    paper.feed(0, 1, 0.0, 1)
    paper.feed(1, 1, 0.0, 2)
    paper.feed(2, 1, 8.0, 2, "terminal")
    assert paper.q[:3, 1].tolist() == [0, 4, 8]
    paper.feed(3, 0, 0.0, 3)  # the queue has kept the rest
    assert paper.q[0, 1] == 2


@pytest.mark.parametrize(("forgetting", "chance"), [(0.0, 3 / 4), (0.5, 1 / 2), (1.0, 0.0)])
def test_the_model_weighs_outcomes_by_how_often_or_how_lately_they_came(forgetting, chance):
    paper = Paper("prioritized-sweeping", Q, forgetting=forgetting)
    for next_state in (1, 1, 1, 2):
        paper.feed(0, 0, 1.0, next_state)
    assert paper.q[0, 0] == 1 + 0.5 * chance * 8


def test_dyna_rehearses_a_step_and_its_bonus_favours_the_long_untried():
    paper = Paper("dyna-q", planning_steps=2)
    paper.feed(0, 1, 8.0, 1, "terminal")
    assert paper.q[0, 1] == 8 * (1 - 0.5**3)
    paper = Paper("dyna-q", planning_steps=50, kappa=0.5, alpha=1.0)
    for action in (0, 1, 1, 1, 1):
        paper.feed(0, action, 0.0, 1, "terminal")
    assert paper.q[0].tolist() == [0.5 * 4**0.5, 0]
    paper.feed(3, 0, 0.0, 3, "terminal")
    assert paper.q[3, 0] == 0 < paper.q[3, 1]  # the action that it has never tried


@pytest.mark.parametrize("name", ["dyna-q", "prioritized-sweeping"])
def test_planners_find_the_true_values_of_a_slippery_world(client, name):
    keys = {"steps": 100_000, "copies": 256, "epsilon": 1.0, "planning_steps": 2}
    plan, progress = train(client, "four-by-three", name, **keys)
    model = Model.from_message(build_world(plan.scene).model())
    assert progress.policy["model_totals"][0, learned.OUTCOMES] > 64  # so the model has grown
    values = dynamic.value_iteration(model).values
    assert progress.policy["q"][0].max(axis=1) == pytest.approx(values, abs=0.05)


@pytest.fixture(scope="module")
def plain_queue():
    return priorities.push.py_func, priorities.pop.py_func


@given(pushes=st.lists(st.tuples(st.integers(0, 10), st.floats(0.1, 9))))
def test_the_queue_gives_each_number_once_by_its_highest_priority(plain_queue, pushes):
    (push, pop), queue, highest = plain_queue, np.zeros(22), {}
    for number, priority in pushes:
        push(queue, number, priority)
        highest[number] = max(priority, highest.get(number, 0))
    order = [pop(queue) for _ in highest]
    assert not queue.any()
    assert [highest[number] for number in order] == sorted(highest.values(), reverse=True)
    assert set(order) == set(highest)


@pytest.fixture(scope="module")
def player(address, tmp_path_factory):
    with Client(address, timeout=120) as client:
        return StoredRun(tmp_path_factory.mktemp("player"), *train(client, "tic-tac-toe"))


def test_self_play_learns_never_to_lose(player):
    result = every_game(player)
    assert result["losses"] == 0
    assert min(result["x"]["wins"], result["o"]["wins"]) > 0


def test_a_careless_person_loses_and_a_wrong_key_is_asked_again(
    player, client, monkeypatch, capsys
):
    monkeypatch.setattr("sys.stdin", io.StringIO("ten\n" + "2\n4\n6\n8\n1\n3\n5\n7\n9\n" * 5))
    assert match(client, player, "O", seed=0) == {"result": "loss"}
    assert "Choose a free square" in capsys.readouterr().err


TILES = {"axes": [{"feature": "position", "bins": 5}], "tilings": 8}


@pytest.mark.slow
def test_tile_coding_resolves_what_one_coarse_table_cannot(client):
    scene = load_scene(
        "random-walk", {"abstractions": {"tiles": TILES, "coarse": {**TILES, "tilings": 1}}}
    )
    keys = {"steps": 200_000, "copies": 512, "lambda": 0.8, "alpha": {"start": 0.1, "visits": 200}}
    positions, errors = np.arange(19.0)[:, None], {}
    for name in scene.abstractions:
        _, progress = train(client, scene, abstraction=name, **keys)
        tiles = build_world(scene).spec.abstraction_named(name).tiles(positions)
        values = progress.policy["v"][0, tiles, 0].mean(axis=1)
        errors[name] = np.sqrt(np.mean((values - np.arange(-9, 10) / 10) ** 2))
    assert errors["tiles"] < 0.7 * errors["coarse"] < 0.2


def test_planners_refuse_tile_coding():
    with pytest.raises(BadInput, match="plain states"):
        Paper("dyna-q", abstraction=TILES)
