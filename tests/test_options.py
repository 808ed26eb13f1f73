"""The SMDP update on paper, and doorways and option models against published values."""

import numpy as np
import pytest
from driving import here, played, robosim, robosim_json, train
from robosim_controllers.options import Options
from robosim_controllers.options.driving import Building

from robosim.errors import BadInput
from robosim.learning.controller import Agent
from robosim.learning.skills.skill import Settings, Skill, Termination
from robosim.planning import dynamic
from robosim.planning import rooms as option_models
from robosim.planning.model import Model
from robosim.planning.rooms import find_rooms
from robosim.runs.folder import StoredRun
from robosim.training.loop import TRAINING, Setup, open_batches, play
from robosim.training.plan import make_plan
from robosim.world.loader import load_scene
from robosim.world.world import build_world

GAMMA = 0.5


class MarchRight(Skill):
    """It can only move right, and stops in column 5."""

    def reward(self, step, option):
        return np.zeros(len(option))

    def stops(self, step, option):
        return step.after.state == 5


class Marcher(Options):
    own_skills = {"march": (MarchRight, Settings(actions=("right",)))}


class Hesitant(Options):
    own_skills = {
        "march": (MarchRight, Settings(actions=("right",), termination=Termination(steps=2)))
    }


def values_after(client, steps, layout="S.......G", prepare=lambda q: None, kind=Marcher, **keys):
    """March along a corridor that pays 1 a step. Values start at 8, and α is 1."""
    settings = {
        "alpha": 1.0,
        "gamma": GAMMA,
        "epsilon": 0.0,
        "initial_value": 8.0,
        "primitives": False,
    }
    settings |= {"skills": {"doorways": False}, "intra_option": False, "interruption": False}
    plan = make_plan(
        "grid", "options", {"layout": layout, "reward": {"step": 1.0}, **settings, **keys}
    )
    agent = Agent(plan.parameters, phase="chooser")
    with open_batches(client, Setup(kind, agent, plan.scene, 1, TRAINING, (0,))) as batches:
        prepare(agent.tables["chooser"][0])
        play(batches, lambda _: agent.steps < steps, lambda *_: None)
    return agent.tables["chooser"][0]


def test_five_steps_are_credited_their_discounted_sum_and_bootstrap_with_gamma_to_the_fifth(client):
    assert values_after(client, 4)[0, 0] == 8
    assert values_after(client, 5)[0, 0] == 1 + 1 / 2 + 1 / 4 + 1 / 8 + 1 / 16 + 8 / 32


def test_an_option_that_times_out_is_credited_and_chosen_again(client):
    q = values_after(client, 5, kind=Hesitant)

    assert q[:5, 0].tolist() == [1 + 1 / 2 + 8 / 4, 8, 1 + 1 / 2 + 8 / 4, 8, 1 + 8 / 2]


def test_an_episode_that_ends_inside_an_option_has_no_future(client):
    assert values_after(client, 3, layout="S..G")[0, 0] == 1 + 1 / 2 + 1 / 4


def test_an_episode_that_times_out_inside_an_option_keeps_its_future(client):
    assert values_after(client, 3, step_limit=3)[0, 0] == 1 + 1 / 2 + 1 / 4 + 8 / 8


def test_intra_option_learning_teaches_the_option_and_the_action_that_agree(client):
    def prefer_marching(q):
        q[:, 1:], q[1, 2] = 0, 20

    q = values_after(client, 1, prepare=prefer_marching, primitives=True, intra_option=True)

    # The option goes on, so it keeps its own value. The action stops, and gets the best one.
    assert q[0].tolist() == [1 + GAMMA * 8, 0, 1 + GAMMA * 20, 0, 0]


def test_interruption_stops_an_option_where_another_looks_better(client):
    def tempt(q):
        q[:, 1:], q[2, 2] = 0, 20

    q = values_after(client, 2, prepare=tempt, primitives=True, interruption=True)

    assert q[0, 0] == 1 + 1 / 2 + 20 / 4


@pytest.mark.parametrize("intra_option", [False, True])
@pytest.mark.slow
def test_one_step_options_are_plain_q_learning(client, intra_option):
    keys = {"steps": 1500, "copies": 1, "slip": 0.2}
    _, flat = train(client, "grid", "q-learning", **keys)
    _, smdp = train(
        client,
        "grid",
        "options",
        **keys,
        skills={"doorways": False},
        intra_option=intra_option,
        interruption=False,
    )

    assert flat.policy["q"].any()
    assert (smdp.policy["chooser"] == flat.policy["q"]).all()


def test_planning_passes_a_doorways_value_back_by_the_discount_that_its_option_learned(client):
    layout = "S..#...\n.......\n...#..G"
    keys = {"layout": layout, "gamma": GAMMA, "skills": {"doorways": {"gamma": GAMMA}}}
    plan = make_plan("four-rooms", "options", keys)
    agent = Agent(plan.parameters, phase="chooser")
    with open_batches(client, Setup(Options, agent, plan.scene, 1, TRAINING, (0,))) as (batch,):
        q, doorway = agent.tables["chooser"], 10
        agent.tables["doorways"][0, [8, 9], 1] = GAMMA, 1  # two steps from it, and one
        q[0, doorway, 2] = 8
        for _ in range(2):  # a change is passed on once
            batch.controller.options.plan(q)

    assert q[0, 7:10, 0].tolist() == [0, 8 * GAMMA**2, 8 * GAMMA]


def test_a_skill_with_another_gamma_keeps_a_model_with_the_controllers(client):
    skill = {"gamma": 0.9, "alpha": 1.0, "epsilon": 1.0, "practice": 9.0}
    keys = {"layout": "S..#...\n.......\n...#..G", "slip": 0.0, "skills": {"doorways": skill}}
    plan, progress = train(client, "four-rooms", "options", steps=3000, gamma=GAMMA, **keys)
    with open_batches(
        client, Setup(Options, progress.agent, plan.scene, 1, TRAINING, (0,))
    ) as batches:
        q, doorway = progress.agent.tables["chooser"], 10
        q[:], progress.agent.tables["chooser doorways"][:] = 0, 0
        q[0, doorway, 2] = 8
        batches[0].controller.options.plan(q)

    assert q[0, 7:10, 0].tolist() == [8 * GAMMA**3, 8 * GAMMA**2, 8 * GAMMA]


@pytest.mark.slow
def test_planning_discounts_by_the_controllers_gamma(client):
    plan, progress = train(client, "four-rooms", "options", gamma=0.6)
    model = Model.from_message({**build_world(plan.scene).model(), "discount": 0.6})
    best = dynamic.value_iteration(model).values
    learned = progress.policy["chooser"][0].max(axis=1)
    start = model.start.argmax()

    assert learned[start] < 2 * best[start]
    assert np.median(learned[best > 0] / best[best > 0]) == pytest.approx(1, abs=0.4)


AXES = [{"feature": "goal_bearing", "edges": [-0.3, 0.3]}]
MIRRORED, TILED = {"axes": AXES, "mirror": True}, {"axes": AXES, "tilings": 2}


@pytest.mark.slow
def test_the_policy_over_options_learns_in_the_mirror(client):
    skills = {
        "seek": {"kind": "seek", "abstraction": MIRRORED, "termination": {"steps": 3}},
        "wall": {"kind": "follow-wall", "termination": {"steps": 3}},
    }
    plan, progress = train(
        client, "arena", "options", steps=1500, policy_over_options=MIRRORED, skills=skills
    )
    q, actions = progress.policy["chooser"][0], build_world(plan.scene).spec.action_mirror

    assert (q == q[::-1, [0, 2, 1, *(3 + it for it in actions)]]).all()
    assert (q[0] != q[2]).any()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"policy_over_options": TILED}, "policy_over_options.*tilings = 1"),
        ({"skills": {"s": {"kind": "seek", "abstraction": TILED}}}, "'s'.*tilings = 1"),
        (
            {"policy_over_options": MIRRORED, "skills": {"s": {"kind": "seek"}}},
            "some option has no mirror",
        ),
        ({"skills": {"s": {"kind": "follow-wall", "abstraction": MIRRORED}}}, "left only"),
        (
            {"skills": {"s": {"kind": "seek", "abstraction": MIRRORED, "actions": ["spin left"]}}},
            "each one's mirror image",
        ),
    ],
)
def test_what_options_cannot_obey_is_refused(client, keys, cause):
    with pytest.raises(BadInput, match=cause):
        train(client, "arena", "options", steps=100, **keys)


def test_a_skill_takes_no_action_that_the_world_bars(client):
    keys = {
        "skills": {"s": {"kind": "seek", "actions": ["spin left"], "termination": {"steps": 2}}},
        "epsilon": 1.0,
    }
    plan, taken = make_plan("arena", "options", keys), []
    agent = Agent(plan.parameters, phase="chooser")
    with open_batches(client, Setup(Options, agent, plan.scene, 8, TRAINING, (0,))) as batches:
        play(
            batches,
            lambda _: agent.steps < 800,
            lambda _, it: taken.extend(it.before.allowed[range(8), it.action]),
        )

    assert len(taken) == 800 and all(taken)


def test_the_four_rooms_have_the_papers_doorways():
    rooms = find_rooms(build_world(load_scene("four-rooms")).map()["blocked"])

    assert np.argwhere(rooms.doorway >= 0).tolist() == [[3, 6], [6, 2], [7, 9], [10, 6]]
    assert sorted(np.bincount(rooms.room[rooms.room >= 0])) == [20, 25, 25, 30]


def test_the_same_code_finds_the_physical_doors():
    building = Building(build_world(load_scene("rooms")).map(), door_width=1.0)

    assert (building.room_count, len(building.leaves)) == (6, 2 * 7)
    assert building.room_at(building.near_sills).tolist() == building.leaves.tolist()


def test_the_same_code_finds_a_movingai_maps_rooms(public_data):
    world = build_world(load_scene(public_data / "movingai/room-32-32-4.map"))

    assert find_rooms(world.map()["blocked"]).joins.shape[1] == 8 * 8


def test_planning_with_options_gives_the_published_values():
    world = build_world(load_scene("four-rooms"))
    model = Model.from_message(world.model())
    options = option_models.doorway_models(model, find_rooms(world.map()["blocked"]))

    (alone, sweeps), (mixed, _) = (option_models.plan(model, options, it) for it in (False, True))

    assert (sweeps, option_models.plan(model, [])[1]) == (2, 14)
    assert (alone[14], mixed[14]) == pytest.approx((0.083468, 0.083798), abs=1e-6)


@pytest.mark.slow
def test_options_are_reused_for_a_new_goal_without_pretraining(tmp_path):
    common = ["train", "four-rooms", "-c", "options", "--no-report"]
    robosim(*common, "--steps", 30_000, "--out", tmp_path / "first")

    reuse = ["--set", "goal=[2,10]", "--reuse", tmp_path / "first", "--out", tmp_path / "second"]
    robosim_json(*common, "--steps", 4000, "--copies", 4, *reuse)

    second = StoredRun.open(tmp_path / "second").progress
    assert second.agent.steps == 4000  # all of them in the last phase
    assert second.history.episodes["length"][-30:].mean() < 60  # a random walk takes hundreds


@pytest.mark.slow
def test_doorway_skills_are_not_reused_among_other_walls(tmp_path):
    common = ["train", "four-rooms", "-c", "options", "--no-report", "--steps", 1000, "--set"]
    here(*common, "layout=S..#...\n.......\n...#..G", "--out", tmp_path / "first")

    moved = ["layout=S......\n...#...\n...#..G", "--out", tmp_path / "second"]
    with pytest.raises(BadInput, match="other walls"):
        here(*common, *moved, "--reuse", tmp_path / "first")


@pytest.mark.slow
def test_a_rover_learns_to_cross_the_rooms(client):
    errand = {"start": [1.0, 7.0, 0.0], "goal": [6.0, 1.0], "scatter": 0, "time_limit": 60.0}

    plan, progress = train(client, "rooms", steps=12_000, copies=16, **errand)

    assert played(client, plan, progress, 1).success.all()
