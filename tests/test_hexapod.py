"""The hexapod's physics against geometry and statics, its table's mirror, and its views."""

import math
from contextlib import closing

import numpy as np
import pytest
from driving import here, wait_for
from visiting import Visitor, at_a_terminal

import robosim
from robosim.abstraction import Fields
from robosim.errors import BadInput
from robosim.kinds.hexapod import legs
from robosim.testing import check_scene
from robosim.world.loader import load_scene
from robosim.world.looks import Timeline, looks_of
from robosim.world.world import build_world

TRIPODS = (0b010101, 0b101010)
STRIDE = 2 * 0.09 * math.sin(0.35)  # the chord of a foot's arc
FORCE = 9  # its place in Bullet's account of a contact


def hexapod(scene="hexapod", **keys):
    world = build_world(load_scene(scene, keys))
    world.reset(0)
    return closing(world)


def walk(world, actions):
    """Return the observation's fields after each action, and the rewards."""
    replies = [world.step(np.array([action])) for action in actions]
    seen = np.concatenate([it["final_observation"] for it in replies])
    fields = Fields(world.spec.observation)
    return {name: fields.read(seen, name) for name in fields.by_name} | {
        "reward": np.concatenate([it["reward"] for it in replies])
    }


@pytest.mark.parametrize("substeps", [12, 48])
def test_a_tripod_gains_the_chord_of_a_foots_arc_in_each_step(substeps):
    with hexapod(substeps=substeps) as world:
        seen = walk(world, TRIPODS * 4)

    assert np.diff(seen["x"])[1:] == pytest.approx(STRIDE, rel=0.07)
    assert not seen["belly"][2:].any() and seen["tilt"][2:].max() < 0.02


def test_the_floor_bears_the_weight_of_a_hexapod_that_stands_still():
    with hexapod(mass=2.0, gravity=5.0) as world:
        seen = walk(world, [0] * 4)
        contacts = world.physics.engine.getContactPoints()

    assert sum(it[FORCE] for it in contacts) == pytest.approx(2.0 * 5.0, rel=0.01)
    assert seen["x"][-1] == pytest.approx(seen["x"][-2], abs=5e-4)


def test_on_ice_it_gains_speed_no_faster_than_friction_allows():
    with hexapod(friction=0.01) as world:
        seen = walk(world, TRIPODS * 2)

    assert 0 < seen["x"][-1] < 0.01 * 9.81 * 1.2**2 / 2 < 2 * STRIDE


def test_with_every_foot_in_the_air_it_drops_on_its_belly_and_pays_for_that():
    with hexapod(reward={"progress": 0, "facing": 0, "swerve": 0, "tilt": 0}) as world:
        seen = walk(world, [0, 0b111111, 0])

    assert seen["belly"].tolist() == [0, 1, 0]
    assert seen["reward"].tolist() == [0, -0.05, 0]


def test_the_feet_are_drawn_where_bullet_has_them():
    with hexapod(heading_spread=3.0, broken_legs=[4]) as world:
        walk(world, [0b000101, 0b101010])
        engine, (body,), look = world.physics.engine, world.physics.bodies, world.look(0)
        frames = [engine.getLinkState(body, 2 * it + 1, 0, 1)[4:6] for it in range(6)]
        true = [
            engine.multiplyTransforms(*frame, (0, side * 0.09, -0.03), (0, 0, 0, 1))[0]
            for frame, side in zip(frames, (1, 1, 1, -1, -1, -1), strict=True)
        ]

    assert legs.feet(look["trunk"], look["angles"])[-1] == pytest.approx(np.array(true), abs=1e-6)


def test_mirrored_actions_lead_to_mirrored_states_and_turns():
    actions = [0, 0, *[0b001000, 0b100010] * 2]  # the first two leave every leg back
    with hexapod(broken_legs=[0]) as one, hexapod(broken_legs=[3]) as other:
        symmetry = one.spec.symmetry
        left, right = walk(one, actions), walk(other, [symmetry.actions[it] for it in actions])

    seen, image = (np.column_stack([*it.values()])[:, :-1] for it in (left, right))
    assert symmetry.actions[0b000011] == 0b011000
    assert (symmetry.states[one.abstraction(seen[:3])] == one.abstraction(image[:3])).all()
    assert (Fields(one.spec.observation).mirrored(seen)[:, :6] == image[:, :6]).all()
    assert np.diff(left["heading"][1:]) == pytest.approx(-np.diff(right["heading"][1:]), abs=0.03)
    assert "leg 0 broken, leg 1 forward" in one.abstraction.describe(one.abstraction(seen)[-1])


def test_a_leg_that_is_broken_by_hand_is_held_up_in_later_episodes_too():
    with hexapod(time_limit=0.6) as world:
        looks = looks_of(world.spec, world.scenery())
        world.edit(0, looks.pressed("Break leg 1, left middle", world.look(0))[0])
        seen = walk(world, [0b000010, 0, 0])
        allowed, look = world.allowed()[0], world.look(0)
        world.edit(0, looks.pressed("Mend every leg", look)[0])
        mended = walk(world, [0b000010])

    assert seen["leg_1"].tolist() == [2, 2, 2] and mended["leg_1"] == 1
    assert allowed.tolist() == [not action & 2 for action in range(64)]
    assert look["footfalls"][:, 0].all() and not look["footfalls"][:, 1].any()


def test_a_tripods_footfalls_take_turns():
    with hexapod() as world:
        steps = [world.step(np.array([it]), look=True)["look"] for it in TRIPODS * 3]
        timeline = looks_of(world.spec, world.scenery()).timeline(steps[1:])

    mid_step = timeline.on[:, 5::12]
    assert mid_step.tolist() == [[(leg + step) % 2 == 1 for step in range(4)] for leg in range(6)]


def test_a_timelines_bars_are_its_unbroken_stretches():
    on = np.array([[1, 1, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0]], bool)

    assert Timeline("", "", "abc", on, 0.5, 2.0).bars() == [(0, 0, 1), (0, 1.5, 2), (2, 0.5, 1.5)]


def test_mean_speed_is_the_straight_distance_over_the_time():
    with hexapod(time_limit=1.5) as world:
        world.measuring = True
        for action in (0, 0b111111, *TRIPODS, TRIPODS[0]):
            reply = world.step(np.array([action]))

    (x, y), figures = reply["final_observation"][0, 7:9], reply["figures"]
    assert figures["mean_speed"][0] == pytest.approx([math.hypot(x, y), 1.5])
    assert figures["belly_share"][0].tolist() == [1, 5]


def test_a_goal_is_reached_at_its_rim():
    goal = {"distance": [0.4, 0.4], "radius": 0.1}
    with hexapod("hexapod-arena", goal=goal, heading_spread=0.0) as world:
        replies = [world.step(np.array([action])) for action in TRIPODS * 4]

    last = next(n for n, it in enumerate(replies) if it["terminated"])
    assert replies[last]["outcome"] == robosim.GOAL
    assert replies[last - 1]["observation"][0, 7] < 0.3 < replies[last]["final_observation"][0, 7]


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"broken_legs": [6]}, "broken_legs"),
        ({"broken_legs": [1, 1]}, "broken_legs"),
        ({"broken_legs": [0, 1, 2, 3, 4, 5]}, "broken_legs"),
        ({"dt": 1.0, "substeps": 12}, "substeps"),
        ({"mass": 20.0}, "torque"),
        ({"friction": 0}, "friction"),
        ({"goal": {"distance": [0.1, 1.0]}}, "goal"),
    ],
)
def test_an_impossible_setting_is_refused_by_name(keys, named):
    with pytest.raises(BadInput, match=named):
        load_scene("hexapod", keys)


@pytest.mark.slow
def test_the_contract_holds_for_a_lame_hexapod_whose_numbers_are_drawn():
    drawn = {"mass": {"uniform": [0.5, 3.0]}, "friction": {"uniform": [0.2, 2.0]}}
    check_scene("hexapod-arena", {"broken_legs": [2], **drawn})


@pytest.mark.slow
def test_on_five_legs_it_learns_most_of_a_tripods_speed(tmp_path, address):
    flags = "--set", "broken_legs=[1]", "--steps", 9000, "--out", tmp_path / "run"
    test = here("train", "hexapod", *flags, "--connect", address)["test"]

    assert test["mean_speed"] > 0.8 * STRIDE / 0.3
    assert (tmp_path / "run" / "report.png").exists()


@pytest.mark.slow
def test_a_leg_broken_on_the_page_goes_on_learning_from_the_same_table(tmp_path):
    command = "watch", "hexapod", "--out", "first", "--no-report"
    with at_a_terminal(*command, cwd=tmp_path) as (_, url), Visitor(url) as visitor:
        visitor.sees("Footfalls")
        visitor.sees("This episode: step 2")
        visitor.set("Break leg 4, right middle")
        visitor.sees("2: q-learning")
        wait_for(lambda: "4 broken" in visitor.html)

    first, second = (robosim.load(it) for it in (tmp_path / "first", *tmp_path.glob("runs/*")))
    before, after = (it.stored.progress.policy["visits"] for it in (first, second))
    assert second.stored.plan.scene.broken_legs == (4,)
    assert before.any() and (after >= before).all()
