"""When options stop, and what the policy over options remembers in order to choose again."""

import shutil

import numpy as np
import pytest
from driving import ROOT, here
from robosim_controllers.options import Options

import robosim
from robosim.learning.controller import Agent, Step, View
from robosim.training.loop import TRAINING, Setup, open_batches
from robosim.training.plan import make_plan

STORED = ROOT / "tests" / "stored" / "format-2" / "traps-run"
LEFT = np.array([1])  # the option of following a wall on the left


def options_in_traps(client, **keys):
    plan = make_plan("traps", "options", {"engine": "equations", **keys})
    setup = Setup(Options, Agent(plan.parameters), plan.scene, 1, TRAINING, (0,))
    with open_batches(client, setup) as (batch,):
        return batch.controller


def facing(options, distance, ranges=0.3):
    """Return a view of the goal straight ahead, with every beam at one range."""
    fields = options.skills[0].fields
    observation = np.zeros((1, fields.width))
    observation[:, fields.column("goal_distance")] = distance
    observation[:, fields.column("ranges")] = ranges
    return View(observation, np.zeros(1, int), np.ones((1, 5), bool), fields)


def test_the_closest_approach_is_remembered(client):
    options, memories = options_in_traps(client).options, []
    options.reset(facing(options, 4.0), np.array([True]))

    for distance in (3.5, 3.75, 4.5, 3.495, 3.0):
        options.advance(view := facing(options, distance))
        stalled, _, setback = options.with_context(view)[0, -3:]
        memories.append((options.gain[0], stalled, setback))

    expected = [(0.5, 0, 0), (0, 1, 0.25), (0, 2, 1), (0.005, 3, 0), (0.495, 0, 0)]
    assert np.array(memories) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("termination", "expected"),
    [({}, [False, False, False]), ({"gain": 0.3}, [False, True, True])],
)
def test_only_the_bug_rule_leaves_a_wall_for_the_goal(client, termination, expected):
    options = options_in_traps(client, skills={"wall": {"termination": termination}}).options
    options.reset(facing(options, 2.0), np.array([True]))
    options.begin(LEFT, np.array([True]))

    # A little nearer than ever, much nearer, and farther but in plain view.
    views = facing(options, 1.75), facing(options, 1.65), facing(options, 2.5, ranges=3.0)
    stops = [options.stops(Step(*[None] * 3, it, *[None] * 3), LEFT)[0] for it in views]

    assert stops == expected


def test_in_the_mirror_the_last_option_is_the_other_wall(client):
    axes = [{"feature": "last_option"}, {"feature": "goal_bearing", "edges": [0.0]}]

    q = options_in_traps(client, policy_over_options={"axes": axes}).q

    # Seeking, the left wall and the right wall, each with the goal on the right and on the left.
    assert q.mirror_rows.tolist() == [1, 0, 5, 4, 3, 2]
    assert q.mirror_actions.tolist() == [0, 2, 1]


def test_a_scene_with_earlier_spellings_means_what_it_meant():
    axes = {"axes": [{"feature": "last_option"}]}
    skills = {"wall": {"longest": 90, "gain": 0.5}, "own": {"kind": "follow-wall", "longest": 70}}

    parameters = make_plan("traps", "options", {"chooser": axes, "skills": skills}).parameters

    declared = parameters.policy_over_options
    assert ([it.feature for it in declared.axes], declared.mirror) == (["last_option"], False)
    terminations = [parameters.skills[name].termination for name in skills]
    assert [(it.steps, it.gain) for it in terminations] == [(90, 0.5), (70, 0.3)]


@pytest.mark.slow
def test_a_stored_run_keeps_its_bug_rule_and_resumes(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")

    lengths = robosim.evaluate(folder, episodes=7).each.length
    here("train", folder, "--resume", "--steps", 40_640, "--no-report")

    assert lengths.tolist() == [137, 129, 165, 214, 136, 156, 149]
    wall = robosim.load(folder).stored.plan.parameters.skills["wall"]
    assert (wall.termination.steps, wall.termination.gain) == (150, 0.3)


@pytest.mark.slow
def test_learning_earns_the_way_out_of_a_trap(address, tmp_path):
    settings = {"engine": "equations", "copies": 64}
    run = robosim.train("traps", steps=120_000, settings=settings, out=tmp_path, connect=address)

    assert run.evaluate(32).success_rate >= 0.9
    assert run.evaluate(32, controller="policy_over_options=random").success_rate < 0.5
