"""Filters, exact PSRs and planning, on given models."""

import json

import numpy as np
import pytest
from driving import played, robosim_json, train
from hypothesis import given, settings
from hypothesis import strategies as st

from robosim.api.solving import solver_for
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.kinds.pomdp.cassandra import parse
from robosim.planning.point_based import point_based, qmdp
from robosim.planning.pomdp import UNKNOWN, BeliefModel
from robosim.planning.psr import exact_psr, psr_dimension
from robosim.training.evaluation import evaluate
from robosim.views.replay import replay
from robosim.world.loader import load_scene
from robosim.world.world import build_world

# A sign at the far end of a corridor says which of two doors pays. Nothing else tells.
SIGN = "\n".join(
    [
        "discount: 0.95 states: 12 actions: back on left right observations: blank L R",
        "start: 0 6  T: * identity  O: * : * : blank 1  O: * : 5 0 1 0  O: * : 11 0 0 1",
        *(f"T: on : {s} : * 0  T: on : {s} : {s + 1} 1" for s in range(12) if s % 6 < 5),
        *(f"T: back : {s} : * 0  T: back : {s} : {s - 1} 1" for s in range(12) if s % 6),
        *(f"T: {door} : {s} reset" for door in ("left", "right") for s in (0, 6)),
        "R: left : 0 : * : * 1  R: left : 6 : * : * -2",
        "R: right : 6 : * : * 1  R: right : 0 : * : * -2",
    ]
)


@st.composite
def pomdps(draw):
    """Return T, O and their text. Few distinct chances make many of them lose dimensions."""
    states, actions, observations = (draw(st.integers(1, most)) for most in (5, 3, 3))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    parts = draw(st.sampled_from([1, 2, 10]))
    moves, sights = (
        rng.multinomial(parts, np.ones(size) / size, (actions, states)) / parts
        for size in (states, observations)
    )
    entries = [
        f"{key}: {action} {' '.join(map(str, table[action].flat))}"
        for key, table in (("T", moves), ("O", sights))
        for action in range(actions)
    ]
    head = f"states: {states} actions: {actions} observations: {observations}"
    return moves, sights, "\n".join([head, *entries])


@given(pomdps())
def test_the_exact_psr_and_the_filter_both_follow_bayes_rule(generated):
    moves, sights, text = generated
    model, rng = BeliefModel.of(parse(text).pomdp), np.random.default_rng(0)
    psr, seen = exact_psr(model), model.signals.rows[:, 0].astype(int)
    by_hand = np.full(model.states, 1 / model.states)
    belief, state = by_hand[None], psr.start[None]
    for action in rng.integers(model.actions, size=(25, 1)):
        joint = (by_hand @ moves[action[0]])[:, None] * sights[action[0]][:, seen]
        filtered = model.predict(belief, action)[0]

        assert filtered == pytest.approx(joint.sum(axis=0), abs=1e-12)
        assert psr.estimates(state)[0, action[0]] == pytest.approx(filtered, abs=1e-8)

        signal = rng.choice(len(seen), 1, p=joint.sum(axis=0))
        by_hand = joint[:, signal[0]] / joint[:, signal[0]].sum()
        belief, state = model.update(belief, action, signal), psr.update(state, action, signal)


@settings(max_examples=40)
@given(pomdps())
def test_the_dimension_is_the_rank_of_every_tests_outcomes(generated):
    moves, sights, text = generated
    steps = [move * sight for move, seen in zip(moves, sights, strict=True) for sight in seen.T]
    outcomes = np.ones((len(moves[0]), 1))
    for _ in range(len(outcomes) - 1):  # no longer test can add to the rank
        outcomes = np.hstack([outcomes, *(step @ outcomes for step in steps)])
    pomdp = parse(text).pomdp

    assert psr_dimension(pomdp) == np.linalg.matrix_rank(outcomes)
    assert psr_dimension(pomdp) == exact_psr(BeliefModel.of(pomdp)).rank


def test_the_dimension_needs_no_tolerance():
    head = "states: 2 actions: 1 observations: 2 T: 0 identity O: 0 0.5 0.5"

    assert psr_dimension(parse(f"{head} 0.500000000001 0.499999999999").pomdp) == 2
    assert psr_dimension(parse(f"{head} 0.49999 0.49999").pomdp) == 1


def test_an_impossible_signal_starts_the_belief_afresh():
    model = BeliefModel.of(parse(SIGN).pomdp)
    after = model.update(np.eye(12)[[0, 0]], np.array([1, 1]), np.array([2, UNKNOWN]))

    assert after[0, 11] == 1 and after[1] == pytest.approx(np.full(12, 1 / 12))


def test_planning_walks_far_to_read_a_sign_and_qmdp_does_not():
    model = BeliefModel.of(parse(SIGN).pomdp)
    policy, start = point_based(model, 0.95), model.starts[-1:]

    assert policy.start_value(model) == pytest.approx(0.95**10 / (1 - 0.95**11), rel=1e-4)
    assert policy.act(start) == 1 and qmdp(model, 0.95).act(start) != 1


def test_planning_copes_with_a_discount_close_to_one():
    model, discount = BeliefModel.of(parse(SIGN).pomdp), 0.9999
    value = point_based(model, discount, effort=0.1).start_value(model)

    assert value == pytest.approx(discount**10 / (1 - discount**11), rel=1e-4)


def test_solve_gives_the_tigers_known_value():
    found = robosim_json("solve", "tiger")

    assert found["start_value"] == pytest.approx(19.3714, abs=1e-3)
    assert found["upper_bound"] == pytest.approx(189) and found["psr_dimension"] == 2


def test_solve_asks_for_a_discount():
    world = build_world(load_scene("tiger", {"discount": 1.0}))
    with pytest.raises(BadInput, match='"discount": 0'):
        solver_for(world, None)(world)


@pytest.mark.slow
def test_public_problems_are_solved(public_data):
    expected = json.loads((public_data / "expected.json").read_text())
    for path in (public_data / "pomdp").glob("*.POMDP"):
        facts, world = expected[f"pomdp/{path.name}"], build_world(load_scene(path))
        assert psr_dimension(world.pomdp) == facts["psr_dim_obs_only"]
        if "value_lower" in facts:
            model, share = BeliefModel.of(world.pomdp), 0.95 if path.stem == "hallway" else 0.99
            value = point_based(model, facts["discount"], effort=0.4).start_value(model)
            assert share * facts["value_lower"] <= value <= facts["value_upper"] + 1e-5


def test_costs_are_minimised():
    text = "values: cost states: 1 actions: 2 observations: 1 T: * identity O: * uniform"
    costs = {"model": f"{text} R: 0 : 0 3 R: 1 : 0 2", "discount": 0.5}
    world = build_world(load_scene("tiger", costs))
    found, _ = solver_for(world, None)(world)

    assert (found["start_value"], found["start_cost"]) == pytest.approx((-4, 4))


def test_a_lost_robot_senses_its_walls_with_noise_and_starts_anywhere(client):
    corridor = {"layout": "S..G", "lost": True, "sensor_noise": 0.2}
    world = client.open(load_scene("grid", corridor), 4000)
    walls = world.reset(0)["observation"].mean(axis=0)  # up, right, down, left

    assert world.spec.states == 16
    assert walls == pytest.approx([0.8, 0.2, 0.8, (0.8 + 0.2 + 0.2) / 3], abs=0.03)


@pytest.fixture(scope="module")
def lost(address):
    with Client(address, timeout=120) as client:
        return train(client, "lost", steps=8, effort=0.1)


def test_lost_in_four_rooms_it_reaches_the_goal_and_earns_what_was_promised(client, lost):
    plan, progress = lost
    results, model = played(client, *lost, 600), BeliefModel.of(build_world(plan.scene).pomdp)
    promised = (model.starts @ progress.policy["vectors"].T).max(axis=1).sum()
    earned = results.score * 0.9 ** (results.length - 1)

    assert results.success[:200].mean() >= 0.95
    assert earned.mean() > promised - 3 * earned.std() / 600**0.5 > 0.1


def test_the_belief_shrinks_to_the_true_cell(client, lost):
    plan, progress = lost
    first, last = [], []
    for seed in range(8):
        looks = replay(client, plan.controller, progress.agent, plan.scene, seed, 60).looks[1:-1]
        for chances, look in zip((first, last), looks[:1] + looks[-1:], strict=False):
            chances.append(look["notes"]["belief"].reshape(13, 13)[tuple(look["cell"])])

    assert np.mean(last) > 3 * np.mean(first) > 3 / 104


def test_belief_plans_again_for_another_model(client):
    plan, progress = train(client, "tiger", steps=10)
    swapped = plan.scene.model.replace("0.85 0.15", "0.15  0.85").replace("0.15 0.85", "0.85 0.15")
    scene = load_scene("tiger", {"model": swapped})

    assert evaluate(client, plan.controller, progress.agent, scene, 100).score.mean() > 70


@pytest.mark.parametrize(
    ("scene", "keys", "message"),
    [("grid", {}, '"lost": True'), ("grid", {"lost": True, "rows": 200, "columns": 200}, "limit")],
)
def test_belief_says_what_it_needs(client, scene, keys, message):
    with pytest.raises(BadInput, match=message):
        train(client, scene, "belief", **keys)
