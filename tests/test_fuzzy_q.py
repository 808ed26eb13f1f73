"""Fuzzy sets, their rules and fuzzy Q-learning, against arithmetic done on paper."""

import numpy as np
import pytest
from driving import played, train
from hypothesis import given
from hypothesis import strategies as st
from robosim_controllers.fuzzy_q import FuzzyQ, update
from test_rules import frozen, table

from robosim.abstraction import Field
from robosim.abstraction.coding import memberships
from robosim.abstraction.fuzzy import FuzzyInput, Rules, rule_in_words
from robosim.errors import BadInput
from robosim.learning.controller import Agent, View
from robosim.training.loop import TEST, Setup, open_batches
from robosim.training.plan import make_plan

FIELDS = Field("tilt", "rad", -1, 1, odd=True), Field("gap", "m", 0, 9)
INPUTS = (
    FuzzyInput("tilt", peaks=(-1, 0, 1), sets=("left", "level", "right")),
    FuzzyInput("gap", peaks=(1, 3)),
)
RULES = Rules(INPUTS, FIELDS, mirror=True)
POLE = {"engine": "equations", "validation": False, "steps": 640, "copies": 4}


def test_sets_are_triangles_and_the_outer_ones_have_shoulders():
    degrees = memberships(np.array([-5, 0.25, 1, 2.5, 9]), np.array([0, 1, 3]))

    assert degrees.tolist() == [[1, 0, 0], [0.75, 0.25, 0], [0, 1, 0], [0, 0.25, 0.75], [0, 0, 1]]


def test_a_rule_fires_by_the_product_of_its_memberships():
    strengths = RULES.strengths(np.array([[0.25, 2.5]]))

    assert strengths.tolist() == [[0, 0, 0.75 * 0.25, 0.75 * 0.75, 0.25 * 0.25, 0.25 * 0.75]]
    assert rule_in_words(RULES, 3, "go") == "If tilt is level and gap is about 3 m, then go"


@given(st.floats(-9, 9), st.floats(0, 9))
def test_strengths_add_up_to_one_and_mirror_with_the_world(tilt, gap):
    strengths, images = RULES.strengths(np.array([[tilt, gap], [-tilt, gap]]))

    assert strengths.sum() == pytest.approx(1)
    assert images[RULES.mirror] == pytest.approx(strengths)


def learn(q, traces, strengths, conclusions, reward, after, terminated=False, ended=False):
    """One step, with γ and λ of a half. Return its error."""
    errors = np.zeros(1)
    before = np.zeros(1, np.int64), np.array([strengths], float), np.array([conclusions])
    outcome = frozen([float(reward)]), np.array([after], float), frozen([terminated])
    update(q, traces, *before, *outcome, np.array([ended or terminated]), 0.5, 0.5, errors)
    return errors[0]


@pytest.mark.parametrize(
    ("ending", "future"), [({}, 5), ({"ended": True}, 5), ({"terminated": True}, 0)]
)
def test_rules_share_the_error_by_their_strengths(ending, future):
    q = table([[4, 0], [2, 6]])

    error = learn(q, np.zeros((1, 2, 2)), [0.75, 0.25], [0, 0], 2, [0.5, 0.5], **ending)

    assert error == 2 + 0.5 * future - (0.75 * 4 + 0.25 * 2)  # V is 0.5 × 4 + 0.5 × 6
    assert q.values.tolist() == [[4 + 0.5 * 0.75 * error, 0], [2 + 0.5 * 0.25 * error, 6]]


@pytest.mark.parametrize(("ended", "trace"), [(False, 0.5 * 0.5), (True, 0)])
def test_earlier_conclusions_learn_along_their_traces_within_an_episode(ended, trace):
    q, traces = table([[0, 0], [0, 0]]), np.zeros((1, 2, 2))

    learn(q, traces, [1, 0], [1, 0], 0, [0, 1], ended=ended)
    learn(q, traces, [0, 1], [0, 0], 8, [0, 1])

    assert q.values.tolist() == [[0, 0.5 * 8 * trace], [0.5 * 8, 0]]


def test_the_command_is_the_blend_of_the_best_conclusions(client):
    inputs = [{"feature": "angle", "peaks": [-0.1, 0.1]}]
    plan = make_plan("cartpole", "fuzzy-q", POLE | {"inputs": inputs})
    agent = Agent(plan.parameters, {"rules": np.array([[[1.0, 0, 0], [0, 0, 1]]])})

    with open_batches(client, Setup(FuzzyQ, agent, plan.scene, 1, TEST, (0,))) as (batch,):
        force = batch.controller.act(View(np.array([[0, 0, 0.05, 0]]), None, None))
        firing = batch.controller.notes()["firing"]

    assert force == pytest.approx(np.array([[0.25 * -10 + 0.75 * 10]]))
    assert firing == pytest.approx(np.array([[1, 2, 0.75], [0, 0, 0.25]]))


def test_a_run_repeats_bit_for_bit_and_its_rules_are_their_own_mirror_image(client):
    first, again = (train(client, "cartpole", "fuzzy-q", **POLE)[1].policy for _ in range(2))

    assert first["rules"].any() and first["rules"].tobytes() == again["rules"].tobytes()
    assert (first["rules"] == first["rules"][:, ::-1, ::-1]).all()


@pytest.mark.parametrize(
    ("scene", "keys", "words"),
    [
        ("grid", {}, "takes only numbered actions"),
        ("cartpole", {"inputs": []}, "declares none"),
        ("cartpole", {"inputs": [{"feature": "angle", "peaks": [1, 0]}]}, "peaks that rise"),
        ("cartpole", {"inputs": [{"feature": "angle", "peaks": [-2, 1, 2]}]}, "mirror is true"),
        ("cartpole", {"inputs": [{"feature": "angle", "peaks": [*range(22)]}] * 3}, "10,648 rules"),
        ("cartpole", {"candidates": [{"name": "a", "command": [1, 0]}]}, "each of: force"),
        ("cartpole", {"candidates": [{"name": "a", "command": [1]}]}, "no mirror image"),
    ],
)
def test_what_it_cannot_do_is_refused(client, scene, keys, words):
    with pytest.raises(BadInput, match=words):
        train(client, scene, "fuzzy-q", **keys)


@pytest.mark.slow
def test_it_learns_to_drive_smoothly_in_bullet(client):
    results = played(client, *train(client, "arena", "fuzzy-q", steps=30_000), 100)

    assert results.success.mean() >= 0.95 and results.pooled()["stopped_share"] < 0.08
