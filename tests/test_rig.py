"""The cart-pole's friction, noise and pushes, and the regulator."""

import math

import numpy as np
import pytest
from driving import played, train

from robosim.errors import BadInput
from robosim.world.loader import load_scene, with_keys
from robosim.world.looks import Snapshot, looks_of
from robosim.world.world import build_world

FREE = {"start_spread": [0, 0, 0, 0], "angle_limit": 4.0, "track_limit": 1000.0}
RIG = {"friction": 0.1, "noise": [0.002, 0.02, 0.002, 0.02], "push": {"force": 5.0}}
both_engines = pytest.mark.parametrize("engine", ["bullet", "equations"])


def started(copies=1, **keys):
    world = build_world(load_scene("cartpole", {"engine": "equations", **keys}), copies)
    world.reset(0)
    return world


def accelerations(state, force, friction, pole, way):
    """Return both accelerations by Newton's laws, for a cart of 1 kg that slides `way`."""
    _, _, angle, turning = state
    sin, cos, total, half, g, mu = (
        math.sin(angle),
        math.cos(angle),
        1 + pole,
        0.5,
        9.8,
        friction * way,
    )
    drive = (-force - pole * half * turning**2 * (sin + mu * cos)) / total + mu * g
    tipping = (g * sin + cos * drive) / (half * (4 / 3 - pole * cos / total * (cos - mu * sin)))
    normal = total * g - pole * half * (tipping * sin + turning**2 * cos)
    swing = pole * half * (turning**2 * sin - tipping * cos)
    return (force + swing - mu * normal) / total, tipping


@both_engines
def test_a_sliding_cart_obeys_the_equations_with_friction_and_pushes(engine):
    keys = {"friction": 0.3, "pole_mass": 0.4, "push": {"force": 3.0, "every": 0.2}}
    world = started(engine=engine, **keys, **FREE | {"start": [0, 0.5, 1.0, 0]})
    state, ways, pushes = np.array([0, 0.5, 1.0, 0]), [], set()
    for step in range(120):
        force = 10.0 if step % 60 < 15 or step % 60 >= 45 else -10.0
        before, state = state, world.step(np.array([[force]]))["observation"][0]
        push, way = world.look(0)["push"], np.sign(round(state[1], 9))
        if way:
            expected = accelerations(before, force + push, 0.3, 0.4, way)
            assert (state - before)[[1, 3]] / 0.02 == pytest.approx(expected, abs=1e-8)
        ways.append(way)
        pushes.add(push)
    assert min(ways.count(1), ways.count(-1)) > 20 and pushes == {-3, 0, 3}


@both_engines
def test_friction_holds_a_cart_until_the_force_beats_it(engine):
    world = started(2, engine=engine, friction=0.1, **FREE)

    velocities = world.step(np.array([[1.07], [1.2]]))["observation"][:, 1]

    assert velocities == pytest.approx([0, (1.2 - 0.1 * 1.1 * 9.8) / 1.025 * 0.02], abs=1e-12)


@both_engines
def test_a_coasting_cart_stops_where_friction_has_taken_its_energy(engine):
    keys = {"friction": 0.2, "pole_mass": 0.001, "dt": 0.002, "start": [0, 1, math.pi, 0]}
    world = started(engine=engine, **FREE, **keys)

    *_, (x, velocity, _, _) = (world.step(np.zeros((1, 1)))["observation"][0] for _ in range(350))

    assert x == pytest.approx(1 / (2 * 0.2 * 9.8), rel=0.01) and abs(velocity) < 1e-12


def test_the_engines_agree_on_a_rig_that_is_drawn_for_each_episode():
    drawn = {"friction": {"uniform": [0, 1]}, "push": {"force": {"uniform": [1, 9]}, "every": 0.1}}
    commands, seen = np.random.default_rng(0).uniform(-10, 10, (60, 40, 1)), []
    for engine in ("bullet", "equations"):
        world = started(40, engine=engine, **RIG | drawn)
        seen.append(np.array([world.step(it)["final_observation"] for it in commands]))

    assert seen[0] == pytest.approx(seen[1], abs=1e-9)


@both_engines
@pytest.mark.parametrize("duration", [0.1, 0.03])
def test_each_push_gives_its_impulse_on_time_and_either_way(engine, duration):
    push = {"force": 5.0, "every": 0.2, "duration": duration}
    world = started(64, engine=engine, gravity=0, push=push, pole_length=20, **FREE)

    seen = np.array([world.step(np.zeros((64, 1)))["observation"] for _ in range(30)])

    momentum = 1.1 * seen[..., 1] + 0.1 * 10 * seen[..., 3] * np.cos(seen[..., 2])
    first, second = momentum[19], momentum[29] - momentum[19]
    assert not momentum[:10].any() and momentum[10].all()
    assert np.abs([first, second]) == pytest.approx(5 * duration, rel=1e-3)
    assert 20 < (first > 0).sum() < 44 and 20 < (first * second > 0).sum() < 44


def test_noise_is_in_the_readings_and_not_in_the_motion():
    noise = [0.1, 0.2, 0.3, 0.0]
    clean, noisy = started(500), started(500, noise=noise)

    replies = [[it.step(np.full(500, step % 2)) for it in (clean, noisy)] for step in range(4)]

    errors = np.array([seen["observation"] - true["observation"] for true, seen in replies])
    assert errors.std(axis=(0, 1)) == pytest.approx(noise, rel=0.05)
    assert np.abs(errors.mean(axis=(0, 1))).max() < 0.02
    assert abs(np.corrcoef(errors[0, :, 0], errors[1, :, 0])[0, 1]) < 0.15
    assert not any(seen["terminated"].any() for _, seen in replies)
    assert noisy.look(7) == clean.look(7)


def test_a_push_stays_in_the_picture_for_longer_than_a_frame():
    world = started(push={"force": 5.0, "every": 1.0, "duration": 0.02}, **FREE)
    looks, past, shown = looks_of(world.spec, world.scenery()), [], []
    for _ in range(80):
        look = world.step(np.zeros((1, 1)), look=True)["look"]
        shown.append("push" in looks.draw(Snapshot(look, past))["cart"][0])
        past.append((look, None))

    assert np.flatnonzero(shown).tolist() == list(range(50, 71))


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"friction": -0.1}, "friction"),
        ({"noise": [0.1, 0.1]}, "noise"),
        ({"noise": [0, 0, -1, 0]}, r"noise\[2\]"),
        ({"push": 5}, "push"),
        ({"push": {"force": math.nan}}, "push.force"),
        ({"push": {"duration": 3}}, "push.duration"),
        ({"push": {"force": 1, "every": 0.01, "duration": 0.01}}, "push.every"),
    ],
)
def test_an_impossible_rig_is_refused_by_its_key(keys, named):
    with pytest.raises(BadInput, match=named):
        started(**keys)


def test_formulas_tell_the_variable_push_from_the_keys_of_pushes():
    keys = {"push": {"force": 3}, "time_limit": {"formula": "push * push.force * push.every"}}

    assert load_scene("cartpole", keys | {"variables": {"push": 5}}).time_limit == 30


def test_the_linear_model_predicts_a_small_step():
    state, sizes = [0.1, 0.2, 1e-3, -2e-3], {"cart_mass": 2, "pole_mass": 0.7, "pole_length": 0.6}
    world = started(**FREE, **sizes, start=state)
    model = world.spec.details["linear_model"]

    after = world.step(np.array([[0.5]]))["observation"][0]

    assert after == pytest.approx(model["a"] @ np.array(state) + np.ravel(model["b"]) / 2, abs=1e-7)


def test_the_regulator_follows_the_scene_that_it_plays(client):
    plan, progress = train(client, "cartpole", "lqr", steps=1, engine="equations", time_limit=3)
    light = {"pole_length": 0.3, "cart_mass": 0.2}

    for keys in (RIG, light, {"pole_length": 3, "cart_mass": 4}, {"delay": 8}):
        assert played(client, plan, progress, 8, with_keys(plan.scene, keys)).success.all()


@pytest.mark.parametrize(
    ("scene", "keys", "words"),
    [
        ("cliff", {}, "needs a linear model"),
        ("cartpole", {"gravity": 0}, "gravity"),
        ("cartpole", {"state_costs": [1, 1]}, "state_costs: expected 4"),
    ],
)
def test_the_regulator_says_why_it_has_no_gains(client, scene, keys, words):
    with pytest.raises(BadInput, match=words):
        train(client, scene, "lqr", steps=1, **keys)


@pytest.mark.slow
def test_the_default_table_learns_the_rig(client):
    run = train(client, "cartpole", steps=300_000, copies=128, engine="equations", **RIG)

    assert played(client, *run, 100).success.mean() >= 0.95
