"""Each update rule against arithmetic done on paper."""

from pathlib import Path

import numpy as np
import pytest
from driving import train
from robosim_controllers import actor_critic, q_lambda, q_learning, td_lambda

from robosim.learning.parameters import Decay, Ramp, step_size, value_at
from robosim.learning.table import Batch, choose, empty_traces, make_table


def frozen(values):
    """Arrays from the wire are read-only. Tests use the same, so each rule compiles only once."""
    array = np.array(values)
    array.flags.writeable = False
    return array


def table(values, alpha=0.5, **mirror):
    values = np.array([values], float)
    return make_table(values, np.zeros_like(values), alpha, **mirror)


def step(state, action, reward, after, terminated=False, truncated=False, allowed=(True, True)):
    return Batch(
        np.array([[state]]),
        frozen([(True, True)]),
        np.array([action]),
        frozen([float(reward)]),
        np.array([[after]]),
        frozen([allowed]),
        frozen([terminated]),
        np.array([terminated or truncated]),
    )


@pytest.mark.parametrize(
    ("ending", "target"),
    [
        ({}, 1 + 0.5 * 6),
        ({"truncated": True}, 1 + 0.5 * 6),
        ({"terminated": True}, 1),
        ({"terminated": True, "truncated": True}, 1),
        ({"allowed": (True, False)}, 1 + 0.5 * 4),
    ],
)
def test_q_learning_keeps_future_value_unless_the_task_ended(ending, target):
    q = table([[2, 0], [4, 6]])

    q_learning.update(q, step(0, 0, 1, 1, **ending), 0.5, np.zeros(1))

    assert q.values.tolist() == [[2 + 0.5 * (target - 2), 0], [4, 6]]


def test_a_decaying_step_size_can_be_the_sample_average():
    q = table([[99, 0]], Decay(start=1.0, visits=1.0))

    for reward in (3, 5, 10):
        q_learning.update(q, step(0, 0, reward, 0, terminated=True), 0.5, np.zeros(1))

    assert q.values[0, 0] == pytest.approx(6)
    assert step_size(Decay(1.0, 1.0), np.arange(3)) == pytest.approx([1, 1 / 2, 1 / 3])


def test_each_tile_has_the_step_size_of_its_own_visits():
    q, batch = table([[0, 0], [0, 0]], Decay(1.0, 1.0)), step(0, 0, 8, 0, terminated=True)
    q.visits[:, 0] = 1, 3

    q_learning.update(q, batch._replace(state=np.array([[0, 1]])), 0.5, np.zeros(1))

    assert q.values[:, 0].tolist() == [8 / 2, 8 / 4]


OWN_RULE = """
from robosim.compiling import compiled
from robosim.learning.explaining import Telling
from robosim.learning.table import best_value, next_alpha, nudge, transition, value
from robosim.learning.tabular import Tabular

class Own(Tabular):
    def learn(self, step):
        update(self.q, self.batch(step), self.gamma)

@compiled
def update(q, batch, gamma):
    for copy in range(len(batch.action)):
        step = transition(batch, copy)
        future = 0.0 if step.terminated else best_value(q, step.next_state, step.next_allowed)
        error = step.reward + gamma * future - value(q, step.state, step.action)
        nudge(q, step.state, step.action, error, next_alpha(q, step.state, step.action))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", [OWN_RULE, Path(q_learning.__file__).read_text("utf-8")], ids=["nudge", "copied"]
)
def test_a_users_own_q_learning_learns_the_same_table(client, tmp_path, source):
    own = tmp_path / "own.py"
    own.write_text(source, encoding="utf-8")
    keys = {"steps": 500, "alpha": {"start": 0.5, "visits": 3}}

    mine, bundled = (train(client, "grid", name, **keys)[1] for name in (str(own), "q-learning"))

    assert bundled.policy["q"].any()
    assert (mine.policy["q"] == bundled.policy["q"]).all()


def test_an_update_is_learned_in_the_mirror_too():
    q = table([[0, 0], [0, 0]], mirror_states=np.array([1, 0]), mirror_actions=(1, 0))

    q_learning.update(q, step(0, 0, 4, 0, terminated=True), 0.5, np.zeros(1))

    assert q.values.tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize(("accumulating", "trace"), [(False, 0.25), (True, 0.25 + 0.25**2)])
def test_sarsa_lambda_passes_an_error_back_along_its_trace(accumulating, trace):
    q, traces = table([[0, 0], [0, 0]]), empty_traces(1)
    episodes = [step(0, 1, 0, 0), step(0, 1, 0, 1), step(1, 0, 8, 1, terminated=True)]

    for batch in episodes:
        td_lambda.update(q, traces, batch, np.array([0]), 0.5, 0.5, accumulating, np.zeros(1))

    assert q.values.tolist() == [[0, 0.5 * 8 * trace], [0.5 * 8, 0]]
    assert traces.counts[0] == 0


def test_sarsa_learns_from_the_next_action_and_a_time_out_ends_only_the_trace():
    q, traces = table([[2, 0], [4, 6]]), empty_traces(1)

    batch = step(0, 0, 1, 1, truncated=True)
    td_lambda.update(q, traces, batch, np.array([0]), 0.5, 0.9, False, np.zeros(1))

    assert q.values[0, 0] == 2 + 0.5 * (1 + 0.5 * 4 - 2)
    assert traces.counts[0] == 0


@pytest.mark.parametrize(
    ("action", "cut", "expected"),
    [
        (0, True, [[1 + 0.5 * (8 - 2) * 0.25, 0], [2 + 0.5 * (8 - 2), 0]]),
        (1, True, [[1, 0], [2, 0.5 * 8]]),
        (1, False, [[1 + 0.5 * (8 - 2) * 0.25, 0], [2, 0.5 * 8]]),
    ],
    ids=["greedy", "watkins cuts", "peng keeps"],
)
def test_q_lambda_after_greedy_and_exploring_actions(action, cut, expected):
    q, traces = table([[1, 0], [2, 0]]), empty_traces(1)

    for batch in (step(0, 0, 0, 1), step(1, action, 8, 1, terminated=True)):
        q_lambda.update(q, traces, batch, 0.5, 0.5, False, cut, np.zeros(1))

    assert q.values.tolist() == expected


def test_the_critics_surprise_moves_the_actor_along_the_softmax_gradient():
    actor, critic = table([[0, 0], [np.log(3), 0]]), table([[1], [2]], alpha=0.25)
    parts = actor, empty_traces(1), critic, empty_traces(1)

    for batch in (step(0, 0, 0, 1), step(1, 1, 6, 1, terminated=True)):  # errors 0, then 4
        actor_critic.update(*parts, batch, 0.5, 0.5, False, 1.0, np.empty(2), np.zeros(1))

    assert critic.values.ravel() == pytest.approx([1 + 0.25 * 4 * 0.25, 2 + 0.25 * 4])
    assert actor.values[0] == pytest.approx(0.5 * 4 * 0.25 * np.array([0.5, -0.5]))
    assert actor.values[1] == pytest.approx([np.log(3) - 0.5 * 4 * 0.75, 0.5 * 4 * 0.75])


@pytest.mark.parametrize("variant", ["watkins", "peng"])
def test_q_lambda_with_no_trace_is_q_learning(client, variant):
    _, one_step = train(client, "grid", "q-learning", steps=4000, slip=0.2)
    _, traced = train(
        client, "grid", "q-lambda", steps=4000, slip=0.2, variant=variant, **{"lambda": 0}
    )

    assert one_step.policy["q"].any()
    assert traced.policy["q"].tobytes() == one_step.policy["q"].tobytes()


@pytest.mark.parametrize(
    ("allowed", "epsilon", "temperature", "chances"),
    [
        ((1, 1, 1, 1), 0.2, 0.0, [0.05, 0.45, 0.45, 0.05]),
        ((1, 0, 0, 1), 0.2, 0.0, [0.1, 0, 0, 0.9]),
        ((1, 1, 1, 1), 0.0, 1.0, [0.1, 0.35, 0.35, 0.2]),
    ],
)
def test_choices_have_the_chances_of_their_formula(allowed, epsilon, temperature, chances):
    q, draws = table([np.log([1, 3.5, 3.5, 2])]), (np.arange(1000) + 0.5) / 1000
    masks = frozen(np.tile(allowed, (1000, 1)) > 0)

    actions = choose(q, np.zeros((1000, 1), int), masks, epsilon, temperature, draws)

    assert np.bincount(actions, minlength=4) / 1000 == pytest.approx(chances)


def test_a_ramp_stops_at_its_end():
    assert [value_at(Ramp(1.0, 0.5, 10), steps) for steps in (0, 5, 99)] == [1, 0.75, 0.5]
