"""Rules on paper, where mirror images or copies share an entry, and where actions are barred."""

from importlib.metadata import entry_points
from types import SimpleNamespace

import numpy as np
import pytest
from driving import ROOT
from robosim_controllers import learned_model as learned
from test_classic_rules import frozen

from robosim.checking import keys_of
from robosim.errors import BadInput
from robosim.learning.controller import Agent, Context, Step, View
from robosim.training.plan import make_plan
from robosim.world.kind import kinds
from robosim.world.world import build_world

LEFT, MIDDLE, RIGHT = range(3)  # the pole's lean; actions 0 and 1 mirror each other too
LEAN = {"axes": [{"feature": "angle", "edges": [-0.1, 0.1]}], "mirror": True}


def learner(name, scene="cartpole", copies=1, **keys):
    keys |= {"abstraction": LEAN} if scene == "cartpole" else {}
    plan = make_plan(scene, name, {"gamma": 1.0, **keys})
    world = SimpleNamespace(spec=build_world(plan.scene, copies).spec)
    first = np.zeros(copies, np.int64)
    return plan.controller(
        Context(Agent(plan.parameters), world, first, np.random.default_rng(0), True)
    )


def feed(controller, state, action, reward, after, ends=False, allowed=(True, True)):
    """Give each copy the same step, with a reward of its own."""
    copies = controller.spec.copies
    before, after = (
        View(np.zeros((copies, 4)), frozen([it] * copies, int), frozen([allowed] * copies, bool))
        for it in (state, after)
    )
    ended, action = np.full(copies, ends), np.full(copies, action)
    reward = frozen(np.broadcast_to(reward, copies), float)
    controller.learn(Step(before, action, reward, after, frozen(ended, bool), ended, 1 * ended))
    return {name: table[0] for name, table in controller.agent.tables.items()}


def test_prediction_reports_no_error_against_values_that_ignore_barred_actions():
    rule = learner("prediction", "random-walk")
    rule.world.model = build_world(make_plan("random-walk", "prediction", {}).scene).model

    for allowed, measures in [((True, True), ["rms_error"]), ((True, False), [])]:
        rule.act(View(np.zeros((1, 1)), np.zeros(1, int), np.array([allowed])))
        assert list(rule.measures(np.zeros(1, int))) == measures


@pytest.mark.parametrize("states", [(LEFT, RIGHT), (MIDDLE, MIDDLE)])
@pytest.mark.parametrize(("traces", "credit"), [("replacing", 1.0), ("accumulating", 1.9)])
@pytest.mark.parametrize(
    ("name", "table"), [("td-lambda", "q"), ("q-lambda", "q"), ("prediction", "v")]
)
def test_an_entry_and_its_image_have_one_trace(name, table, traces, credit, states):
    rule = learner(name, alpha=1.0, traces=traces, **{"lambda": 0.9})
    feed(rule, states[0], 0, 0.0, states[1])
    values = feed(rule, states[1], 1, 1.0, MIDDLE, ends=True)[table]

    assert (values[states[0], 0], values[states[1], -1]) == pytest.approx((credit, credit))


def test_so_have_the_actors_and_the_critics():
    rule = learner("actor-critic", alpha=1.0, critic_alpha=1.0, **{"lambda": 0.9})
    feed(rule, LEFT, 0, 0.0, RIGHT)
    tables = feed(rule, RIGHT, 1, 1.0, MIDDLE, ends=True)
    assert tables["critic"].ravel().tolist() == [1, 0, 1]
    assert tables["q"].tolist() == [[0.5, -0.5], [0, 0], [-0.5, 0.5]]

    # Where the two actions are one preference, its gradient is 0.
    assert not feed(rule, MIDDLE, 0, 1.0, MIDDLE, ends=True)["q"][MIDDLE].any()


def test_a_visit_to_the_image_is_no_first_visit():
    rule = learner("monte-carlo", alpha={"start": 1.0, "visits": 1, "power": 1.0})
    for episodes in (1, 2):
        feed(rule, LEFT, 0, 4.0, RIGHT)
        tables = feed(rule, RIGHT, 1, 1.0, MIDDLE, ends=True)
        assert (tables["q"][LEFT, 0], tables["visits"][LEFT, 0]) == (5, episodes)


def test_a_lopsided_policy_is_not_predicted_in_the_mirror():
    rule = learner("prediction", alpha=1.0, policy=[1, 3])

    assert feed(rule, LEFT, 0, 1.0, MIDDLE, ends=True)["v"].ravel().tolist() == [1, 0, 0]


def test_a_model_counts_a_pair_that_is_its_own_image_once():
    bearing = {"axes": [{"feature": "goal_bearing", "edges": [-0.3, 0.3]}], "mirror": True}
    rule = learner("prioritized-sweeping", "arena", abstraction=bearing, forgetting=0.5)
    forward, anything = rule.spec.action_names.index("forward"), (True,) * rule.spec.actions
    for reward in (0.0, 8.0):
        tables = feed(rule, MIDDLE, forward, reward, LEFT, allowed=anything)
    facts = tables["model_pairs"][MIDDLE * rule.spec.actions + forward]

    assert (facts[learned.TRIES], facts[learned.REWARD]) == (2, 4)


def test_dyna_q_plus_neither_plans_nor_counts_on_a_barred_action():
    rule = learner("dyna-q", "maze", kappa=1.0, alpha=1.0, gamma=0.5, planning_steps=200)
    rule.q.values[0, 0] = 100.0
    q = feed(rule, 0, 1, 0.0, 1, ends=True, allowed=(False, True, False, True))["q"]

    assert q[0] == pytest.approx([100, 0, 0, 1 / (1 - 0.5)])


def test_the_manuals_learner_learns_from_every_copy():
    path, rewards = str(ROOT / "examples" / "my_learner.py"), np.arange(64.0)
    rule = learner(path, copies=64, alpha={"start": 1.0, "visits": 1, "power": 1.0})
    tables = feed(rule, LEFT, 0, rewards, MIDDLE, ends=True)
    assert (tables["q"][LEFT, 0], tables["visits"][LEFT, 0]) == pytest.approx((31.5, 64))

    tables = feed(learner(path, copies=64, alpha=0.5), LEFT, 0, 1.0, MIDDLE, ends=True)
    assert tables["q"][LEFT, 0] == pytest.approx(1)  # and not 64 × 0.5


def test_a_chance_cannot_ramp_past_one():
    with pytest.raises(BadInput, match="between 0 and 1"):
        make_plan("maze", "sarsa", {"epsilon": {"start": 5, "end": 0, "steps": 10}})


def test_the_keys_that_a_controller_calls_unused_are_its_own_or_a_scenes():
    of_scenes = {key for it in kinds().values() for key in keys_of(it.Scene)}
    for kind in (it.load() for it in entry_points(group="robosim.controllers")):
        assert kind.unused(kind.Parameters()) <= {*keys_of(kind.Parameters), *of_scenes}
