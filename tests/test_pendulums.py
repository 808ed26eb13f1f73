"""The motor, stiction, encoders and rotary pendulum against mechanics, and `energy-lqr`."""

import math
from contextlib import closing

import numpy as np
import pytest
from driving import played, train
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from robosim.errors import BadInput
from robosim.geometry.solids import Solid, parts_of
from robosim.world.loader import load_scene, with_keys
from robosim.world.looks import Snapshot, looks_of
from robosim.world.world import build_world

G = 9.8
FREE = {"start_spread": [0, 0, 0, 0], "angle_limit": 4.0, "start": [0, 0, math.pi, 0]}
IDEAL = {"motor": None, "encoders": None, "friction": 0.0, "stiction": 0.0, "delay": 0}
RIGS = {"lab-swingup": {"track_limit": 1000.0}, "furuta": {"arm_limit": 1000.0}}
# A cart of 0.5 kg whose pole is too light to matter.
BARE = {"pole_mass": 0.001, "gravity": 0.0, "start": [0, 0, math.pi / 2, 0], "pole_length": 20.0}
MOTOR = {"voltage": 12.0, "free_speed": 2.0, "dead_zone": 0.0, "lag": 0.0}
both_rigs = pytest.mark.parametrize("rig", RIGS)
both_engines = pytest.mark.parametrize("engine", ["bullet", "equations"])


def started(rig, copies=1, **keys):
    """Return a world of a rig that has no limits, and none of its faults but those in `keys`."""
    keys = {"engine": "equations"} | FREE | IDEAL | RIGS[rig] | keys
    world = build_world(load_scene(rig, keys), copies)
    world.reset(0)
    return world


def driven(world, commands):
    """Return the first copy's true state after each command."""
    states = []
    for command in commands:
        world.step(np.full((world.copies, 1), float(command)))
        states.append(list(world.look(0).values())[:4])
    return np.array(states)


# Mechanics from the places of point masses alone. Two at Gauss's points have a rod's mass, centre
# and inertia.


def places(scene, x, angle):
    heights = scene.pole_length * np.array([0.5 - 12**-0.5, 0.5 + 12**-0.5, 1])
    along, up = heights * np.sin(angle), heights * np.cos(angle)
    if scene.kind == "cartpole":
        return np.column_stack([x + along, 0 * up, up])
    r, sin, cos = scene.arm_length, np.sin(x), np.cos(x)
    return np.column_stack([r * cos - along * sin, r * sin + along * cos, up])


def masses(scene):
    return np.array([scene.pole_mass / 2, scene.pole_mass / 2, scene.tip_mass])


def mass_matrix(scene, q):
    """The derivatives of the places are by complex steps, which are exact."""
    jacobian = np.array([places(scene, *(q + 1e-20j * way)).imag * 1e20 for way in np.eye(2)])
    pole = np.einsum("ipk,jpk,p->ij", jacobian, jacobian, masses(scene))
    return pole + np.diag([scene.inertia, 0])


def energies(scene, q, speeds):
    potential = G * masses(scene) @ places(scene, *q)[:, 2]
    return speeds @ mass_matrix(scene, q) @ speeds / 2, potential


def lagrange(scene, start, volts, seconds):
    """Integrate d/dt ∂L/∂q' = ∂L/∂q + force, with the circuit of a motor of 1 Ω."""
    motor = scene.motor
    torque_constant, emf_constant = scene.strength / motor.voltage, motor.voltage / motor.free_speed

    def rates(_, y):
        q, current = y[:2], y[4]
        speeds = np.linalg.solve(mass_matrix(scene, q), y[2:4])
        slopes = [
            np.subtract(energies(scene, q + way, speeds), energies(scene, q - way, speeds)) / 2e-6
            for way in 1e-6 * np.eye(2)
        ]
        forces = np.array(slopes) @ [1, -1] + [torque_constant * current, 0]
        return [*speeds, *forces, (volts - current - emf_constant * speeds[0]) / motor.lag]

    q, speeds = np.array(start[::2]), np.array(start[1::2])
    first = [*q, *mass_matrix(scene, q) @ speeds, 0]
    y = solve_ivp(rates, (0, seconds), first, rtol=1e-6, atol=1e-9).y[:, -1]
    return np.column_stack([y[:2], np.linalg.solve(mass_matrix(scene, y[:2]), y[2:4])]).ravel()


@both_rigs
@pytest.mark.parametrize("tip_mass", [0.0, 0.02])
def test_a_driven_rig_converges_on_lagranges_equations(rig, tip_mass):
    start, motor = [0.1, -1.0, 2.0, 6.0], MOTOR | {"free_speed": 3.0, "lag": 0.03}
    keys = {"start": start, "motor": motor, "tip_mass": tip_mass, "dt": 0.01}
    coarse, fine = started(rig, substeps=10, **keys), started(rig, substeps=100, **keys)
    expected = lagrange(fine.scene, start, volts=9.0, seconds=0.2)

    def error(world):
        miss = driven(world, [9.0] * 20)[-1] - expected
        miss[2] = math.remainder(miss[2], math.tau)
        return np.abs(miss).max()

    errors = error(coarse), error(fine)

    assert errors[1] < 0.01 and errors[0] / errors[1] == pytest.approx(10, rel=0.1)


@both_rigs
@both_engines
def test_a_free_rig_keeps_its_energy_and_momentum(rig, engine):
    start = [0.0, 0.5, 1.0, 0.0]
    with closing(started(rig, engine=engine, start=start, tip_mass=0.01, substeps=100)) as world:
        states, scene = np.vstack([start, driven(world, [0] * 40)]), world.scene
    kinetic, potential = np.array([energies(scene, s[::2], s[1::2]) for s in states]).T
    momenta = [mass_matrix(scene, s[::2])[0] @ s[1::2] for s in states]

    assert np.ptp(kinetic + potential) < 0.01 * np.ptp(kinetic)
    assert np.ptp(momenta) < 0.01 * np.ptp(states[:, 1]) * scene.inertia


@both_rigs
def test_bullet_agrees_with_the_equations_on_a_bundled_rig_that_is_drawn_and_pushed(rig):
    keys = {"tip_mass": {"uniform": [0, 0.02]}, "push": {"force": 0.2, "every": 0.2}}
    keys |= {"time_limit": 0.8, "encoders": None}
    seen = []
    for engine in ("bullet", "equations"):
        with closing(build_world(load_scene(rig, keys | {"engine": engine}), 3)) as world:
            world.reset(0)
            volts = np.random.default_rng(0).uniform(-5, 5, (60, 3, 1))
            seen.append(np.array([world.step(row)["final_observation"] for row in volts]))

    assert seen[0] == pytest.approx(seen[1], abs=1e-8) and np.ptp(seen[0][..., 3]) > 1


def test_the_linear_model_has_the_arm_the_back_emf_and_the_substeps():
    state = [0.1, 2e-3, 1e-4, -2e-3]
    world = started("furuta", motor=MOTOR | {"free_speed": 9.0}, start=state, tip_mass=0.01)
    model = world.spec.details["linear_model"]

    expected = model["a"] @ np.array(state) + 0.01 * np.ravel(model["b"])
    assert driven(world, [0.01])[0] == pytest.approx(expected, abs=1e-8)


# The motor, friction and the encoders.


@pytest.mark.parametrize("volts", [12.0, 4.0, -4.0, 1.2, -0.5])
def test_back_emf_and_the_dead_zone_set_the_speed_that_a_cart_reaches(volts):
    world = started("lab-swingup", motor=MOTOR | {"dead_zone": 1.2}, substeps=20, **BARE)

    speeds = driven(world, [volts] * 30)[:, 1]

    # 0.5 kg × v' = 12 N × (V / 12 V − v / 2 m/s), so the time constant is 1/12 s.
    final = math.copysign(max(abs(volts) - 1.2, 0), volts) / 6
    assert speeds == pytest.approx(final * (1 - np.exp(-12 * 0.02 * np.arange(1, 31))), rel=0.01)


def test_the_motor_lags_by_its_time_constant_and_starts_each_episode_cold():
    motor = MOTOR | {"lag": 0.05, "free_speed": 1e6}
    world = started("lab-swingup", motor=motor, time_limit=0.12, **BARE)

    speeds, times = driven(world, [6] * 11)[:, 1], 0.02 * np.arange(1, 6)

    expected = 6 / 0.501 * (times - 0.05 * (1 - np.exp(-times / 0.05)))
    assert speeds[:5] == pytest.approx(expected, rel=1e-4) and (speeds[6:] == speeds[:5]).all()


@both_engines
@pytest.mark.parametrize(
    ("rig", "friction", "sliding", "inertia"),
    [("lab-swingup", 0.1, 0.1 * 0.501 * G, 0.501), ("furuta", 0.004, 0.004, 2.37e-4)],
)
def test_stiction_holds_what_friction_would_not_and_then_lets_go(
    engine, rig, friction, sliding, inertia
):
    keys = {"friction": friction, "stiction": sliding, "pole_mass": 0.001, "pole_length": 0.05}
    with closing(started(rig, engine=engine, **keys)) as world:
        efforts = sliding * np.array([1.9] * 5 + [2.1] * 5 + [1.5] * 5 + [0] * 15 + [-1.9] * 5)
        speeds = driven(world, efforts)[:, 1]

    assert speeds[:5] == pytest.approx(0, abs=1e-12) and speeds[-6:] == pytest.approx(0, abs=1e-12)
    assert (speeds[14] - speeds[9]) / 0.1 == pytest.approx(0.5 * sliding / inertia, rel=0.05)


@both_rigs
def test_encoders_give_the_nearest_count_and_no_speed(rig):
    encoders = {"counts": [500, 100], "zero_error": 0.2}
    world = started(rig, encoders=encoders, delay=1, start=[0, 0, 2.0, 0])
    most, count = world.spec.command[0].high, [math.tau / 500, math.tau / 100]
    if rig == "lab-swingup":
        count[0] = 1 / 500

    for step in range(40):
        *readings, pending = world.step(np.array([[most * math.cos(step / 4)]]))["observation"][0]
        x, _, angle, *_ = world.look(0).values()
        counts = np.divide(readings, count)
        misses = readings[0] - x, math.remainder(readings[1] - angle - 0.2, math.tau)
        assert counts == pytest.approx(counts.round()) and pending == most * math.cos(step / 4)
        assert (np.abs(misses) <= np.divide(count, 2)).all() and abs(readings[1]) <= math.pi


@both_rigs
def test_what_a_learner_is_told_does_not_depend_on_the_physics(rig):
    specs = [
        build_world(load_scene(rig, {"engine": "equations"} | keys)).spec
        for keys in ({}, {"pole_length": 1.0, "pole_mass": 0.3, "gravity": 3.0, "stiction": 0.0})
    ]

    assert specs[0].details["mechanism"] == specs[1].details["mechanism"]
    assert (specs[0].observation, specs[0].command) == (specs[1].observation, specs[1].command)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"motor": {"dead_zone": 12.0}}, "dead_zone must be less"),
        ({"motor": {"free_speed": 0.01}}, "raise substeps"),
        ({"noise": [0, 0.1, 0, 0]}, "encoders give no speeds"),
        ({"encoders": {"counts": [0, 2048]}}, "encoders.counts"),
    ],
)
def test_impossible_hardware_is_refused(keys, words):
    with pytest.raises(BadInput, match=words):
        build_world(load_scene("lab-swingup", keys))


def test_encoders_can_be_fitted_to_a_scene_whose_bins_are_of_speeds():
    scene = load_scene("swingup", {"engine": "equations", "encoders": {"counts": [1000, 1000]}})

    assert [field.name for field in build_world(scene).spec.observation] == ["position", "angle"]


# What a person can do to a rig.


@both_rigs
@both_engines
def test_a_weight_and_a_length_hold_for_one_copy_from_then_on(rig, engine):
    change = {"tip_mass": 0.03, "pole_length": 0.3}
    keys = {"start": [0, 0, 2.0, 0], "time_limit": 0.2}
    with closing(started(rig, 2, engine=engine, **keys)) as world:
        world.edit(1, change)
        seen = np.array([world.step(np.zeros((2, 1)))["observation"] for _ in range(25)])

    for copy, sizes in enumerate([{}, change]):
        expected = driven(started(rig, **keys, **sizes), [0] * 25)
        assert seen[:, copy] == pytest.approx(expected, abs=1e-9)


def test_a_length_set_by_hand_outlasts_one_that_is_drawn():
    world = started("furuta", 2, pole_length={"uniform": [0.1, 0.2]}, time_limit=0.02)
    world.edit(0, {"pole_length": 0.5})

    driven(world, [0, 0])

    assert world.look(0)["pole_length"] == 0.5 and world.look(1)["pole_length"] < 0.2


@both_rigs
def test_the_picture_puts_a_weight_where_the_mechanics_do(rig):
    world = started(rig, start=[0.3, 0, 1.0, 0])
    looks = looks_of(world.spec, world.scenery())
    for button in ("Hang or remove a weight", "Lengthen the pole"):
        world.edit(0, looks.pressed(button, world.look(0))[0])
    scene = with_keys(world.scene, {"pole_length": world.look(0)["pole_length"]})
    drawn, true = [], []
    for _ in range(3):
        x, _, angle, _ = driven(world, [world.spec.command[0].high] * 3)[-1]
        parts = parts_of(looks.draw(Snapshot(world.look(0))))
        drawn += [p.position for p in parts if isinstance(p, Solid) and p.shape == "sphere"]
        true.append(places(scene, x, angle)[2])

    moves, expected = np.diff(drawn, axis=0), np.diff(true, axis=0)
    if rig == "furuta":  # its arm points at the viewer, along −y
        expected = Rotation.from_euler("z", -math.pi / 2).apply(expected)
    assert moves / np.linalg.norm(moves) == pytest.approx(expected / np.linalg.norm(expected))


# The designed controller.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "keys"),
    [("swingup", {}), ("lab-swingup", {}), ("furuta", {}), ("lab-swingup", {"rig_error": 0.2})],
)
def test_energy_lqr_swings_a_pole_up_and_holds_it(client, scene, keys):
    run = train(client, scene, "energy-lqr", steps=1, validation=False, engine="equations", **keys)

    assert played(client, *run, 20).success.mean() >= 0.9


@pytest.mark.parametrize(
    ("scene", "controller", "words"),
    [
        ("cliff", "energy-lqr", "needs a pendulum"),
        ("furuta", "lqr", "needs speeds"),
    ],
)
def test_a_controller_says_why_it_does_not_suit(client, scene, controller, words):
    with pytest.raises(BadInput, match=words):
        train(client, scene, controller, steps=1)


@pytest.mark.slow
def test_a_table_learner_takes_tiles_of_the_encoders_readings(client):
    plan, _ = train(client, "furuta", "q-learning", steps=1, engine="equations", time_limit=0.1)

    assert plan.parameters.abstraction == "auto"
