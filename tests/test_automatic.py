"""The abstraction that takes its scales from the data."""

import json

import numpy as np
import pytest
from driving import here, played, robosim, train

import robosim as api
from robosim.abstraction import Field
from robosim.abstraction.automatic import SURVEY_STEPS, TILES, TILINGS, Automatic
from robosim.errors import BadInput
from robosim.learning.survey import Wandering, _hashed
from robosim.training.loop import TEST, Setup, open_batches
from robosim.training.plan import make_plan
from robosim.views.live.broadcast import Broadcast
from robosim.views.narration import narrator_for
from robosim.world.telemetry import Telemetry

AUTO = {"abstraction": "auto"}
QUICK = AUTO | {"engine": "equations", "validation": False}
UNITS = """
import gymnasium, numpy as np
from gymnasium.wrappers import TransformObservation, TransformReward

def made(scale, shift, pay):
    space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float64)
    env = gymnasium.make("CartPole-v1").unwrapped
    env = TransformObservation(env, lambda it: it.astype(float) * scale + shift, space)
    return TransformReward(env, lambda it: it * pay)

gymnasium.register("Same-v0", lambda: made(1, 0, 1), max_episode_steps=500)
gymnasium.register(
    "Other-v0", lambda: made([1000, 0.01, 57.3, 3], [5e4, -7, 90, 0], 1 / 64), max_episode_steps=500
)
"""


def real(*names):
    return [Field(name, "", -np.inf, np.inf) for name in names]


@pytest.fixture(scope="module")
def pole(address, tmp_path_factory):
    out = tmp_path_factory.mktemp("pole")
    return api.train("cartpole", steps=12_000, settings=QUICK, out=out, connect=address)


def test_scales_are_the_median_and_the_deviation():
    samples = np.array([[1.0, 0.1], [1.0, 0.1], [1.0, 0.1], [5.0, 0.1]])
    scales = Automatic(real("a", "still")).scales_of(samples)
    assert scales == pytest.approx(np.array([[1, 0.1], [np.sqrt(3), 1]]))


def test_points_share_tiles_in_proportion_to_their_nearness():
    layouts, scales = Automatic(real("a")).layout()[None], np.array([[[10.0], [2.0]]])
    scaled = np.linspace(-3, 3, 2000)[:, None]

    def tiles(points):
        inputs, learners = 10 + 2 * np.sinh(points), np.zeros(len(points), np.int64)
        return _hashed(inputs, learners, scales, layouts, np.array([False]))

    assert (tiles(scaled) // TILES == np.arange(TILINGS)).all()
    for gap, shared in ((0.3, (1 / 2 + 3 / 4) / 2), (0.9, (0 + 1 / 4) / 2), (1.3, 0)):
        assert (tiles(scaled) == tiles(scaled + gap)).mean() == pytest.approx(shared, abs=0.02)


@pytest.mark.parametrize("count", [1, 5, 10, 64])
def test_every_input_is_cut_by_some_tilings(count):
    chosen = Automatic(real(*map(str, range(count)))).layout()[..., 0].astype(int)
    assert all(len(set(it)) == min(count, 4) for it in chosen.tolist())
    uses = np.bincount(chosen.ravel(), minlength=count)
    assert uses.min() >= 1 and np.ptp(uses) <= 3


def test_a_lidar_gives_its_nearest_hit_in_each_sector():
    lidar = Field("ranges", "m", 0, 3, 5, angles=tuple(np.radians([-70, -60, 0, 20, 30])))
    abstraction = Automatic([lidar, *real("x", "speed")])
    sectors = ["-90° to -50°", "-20° to 0°", "0° to 20°", "20° to 50°"]
    assert [it.name.removeprefix("nearest at ") for it in abstraction.inputs] == [*sectors, "speed"]
    (inputs,) = abstraction.measure(np.array([[2, 1, 0.5, 0.25, np.inf, 9, 0.4]]))
    assert inputs == pytest.approx([*np.log([1, 0.5, 0.25, 3]), 0.4])


def test_what_has_no_tile_is_refused():
    with pytest.raises(BadInput, match="'b' is NaN"):
        Automatic(real("a", "b")).measure(np.array([[0, np.nan]]))
    with pytest.raises(BadInput, match="1 to 64 inputs"):
        Automatic([Field("pixels", "", 0, 1, 65)])


def test_wandering_holds_its_actions_but_never_a_barred_one():
    rng = np.random.default_rng(0)
    wander, masks = Wandering(50, rng), rng.random((200, 50, 3)) < [2, 0.5, 0.5]
    assert all(mask[np.arange(50), wander(mask)].all() for mask in masks)
    actions = np.array([wander(np.ones((50, 2), bool)[:, [0, 0, 1]]) for _ in range(400)])
    mean_hold = sum(1 / n for n in range(1, 21))  # a hold lasts n steps or more with chance 1/n
    assert (actions[1:] != actions[:-1]).mean() == pytest.approx(2 / 3 / mean_hold, rel=0.1)


@pytest.mark.slow
def test_real_numbers_with_no_bins_are_learned_by_default(client):
    plan, progress = train(client, "gym:CartPole-v1", steps=40_000, copies=16, validation=False)
    assert (plan.name, plan.parameters.abstraction) == ("q-lambda", "auto")
    assert progress.steps == 40_000  # the survey's among them
    assert played(client, plan, progress, 16).length.mean() > 100  # it is 22 at random
    assert progress.policy["q"].max() >= np.median(progress.policy["q"]) == pytest.approx(100)


@pytest.mark.slow
def test_the_units_of_observations_and_rewards_change_nothing(tmp_path):
    (tmp_path / "units.py").write_text(UNITS)
    tables = []
    for name in ("Same", "Other"):
        flags = ["--steps", 12_000, "--out", name, "--no-report"]
        robosim("train", f"gym:units:{name}-v0", *flags, cwd=tmp_path)
        with np.load(tmp_path / name / "policy.npz") as archive:
            tables.append(archive["q"])
    assert np.ptp(tables[0]) > 10 and np.allclose(tables[0], 64 * tables[1])


@pytest.mark.parametrize(
    "controller", ["q-learning", "sarsa", "td-lambda", "actor-critic", "monte-carlo", "prediction"]
)
def test_every_learner_of_tiles_takes_it(client, controller):
    keys = QUICK | {"steps": SURVEY_STEPS + 1500, "copies": 16}
    _, progress = train(client, "cartpole", controller, **keys)
    visits = progress.policy["visits"][0].reshape(TILINGS, TILES, -1)
    assert (np.count_nonzero(visits[:, 1:].sum(axis=2), axis=1) > 10).all()


@pytest.mark.parametrize(
    ("scene", "controller", "keys", "cause"),
    [
        ("cartpole", "dyna-q", AUTO, "abstraction=auto is tile coding"),
        ("traps", "options", AUTO, "options cannot take"),
        ("cartpole", None, {"initial_value": "auto"}, "give a number"),
        ("gym:CartPole-v1", "prioritized-sweeping", {}, "declare bins"),
        ("gym:CartPole-v1", "psr", {}, "needs bins"),
        ("gym:CartPole-v1", None, {"abstraction": ""}, "needs bins"),
    ],
)
def test_what_cannot_take_it_says_so(client, scene, controller, keys, cause):
    with pytest.raises(BadInput, match=cause):
        train(client, scene, controller, **keys)


def test_what_a_user_writes_beats_its_settings(tmp_path):
    text = 'extends = "arena"\ncontroller = "sarsa"\nspin_mask = true\n[train]\nalpha = 0.03\n'
    (tmp_path / "mine.toml").write_text(text)
    mine, stock = (make_plan(it, None, AUTO) for it in (str(tmp_path / "mine.toml"), "arena"))
    assert (mine.name, mine.parameters.alpha, mine.scene.spin_mask) == ("sarsa", 0.03, True)
    assert (stock.name, stock.scene.spin_mask) == ("q-lambda", False)
    assert make_plan("arena").scene.spin_mask


@pytest.mark.slow
def test_a_run_keeps_its_scales(pole, address, tmp_path):
    scales, keys = pole.tables["scales"], {"connect": address, "out": tmp_path}
    longer = QUICK | {"pole_length": 3.0}
    heir = api.train("cartpole", steps=640, settings=longer, reuse=pole.folder, **keys)
    assert np.array_equal(heir.resume(1280).tables["scales"], scales)
    assert heir.tables["visits"].sum() == pole.tables["visits"].sum() + 1280 * TILINGS
    assert pole.evaluate(4, settings={"delay": 1})["episodes"] == 4
    with pytest.raises(BadInput, match="differ"):
        api.train("cartpole", "q-lambda", reuse=pole.folder, connect=address, out=tmp_path / "b")


def test_a_users_feature_is_one_more_input(address, tmp_path):
    keys = {"features": {"double": lambda view: 2 * view["angle"]}, "settings": QUICK}
    run = api.train("cartpole", steps=5200, copies=16, out=tmp_path, connect=address, **keys)
    inputs = api.show(run.folder)["inputs"]
    assert inputs["double"]["high"] == pytest.approx(2 * inputs["angle"]["high"])


@pytest.mark.slow
def test_a_survey_goes_on_after_a_pause(address, tmp_path):
    keys = {"out": tmp_path, "connect": address}
    run = api.train("gym:MountainCar-v0", steps=3200, **keys)
    seen = run.tables["survey"][:3200]
    assert "nothing yet" in api.show(tmp_path).words
    run = api.train("gym:MountainCar-v0", steps=6400, resume=True, **keys)
    assert np.array_equal(run.tables["survey"][:3200], seen)
    assert run.tables["scales"][0, 0] == pytest.approx(-np.pi / 6, abs=0.05)  # the valley's floor


def test_show_says_what_was_found(pole, tmp_path):
    own = here("show", pole.folder, "--out", tmp_path / "run.png")
    assert json.loads((pole.folder / "run.json").read_text())["parameters"]["abstraction"] == "auto"
    assert own["inputs"]["angle"]["median"] == np.median(pole.tables["survey"][:, 2])
    fresh = here("show", "cartpole", "--set", "abstraction=auto")["inputs"]["angle"]
    assert fresh["high"] == pytest.approx(own["inputs"]["angle"]["high"], rel=0.3)
    assert here("show", "gym:Pendulum-v1")["abstraction"] == "auto"


def test_views_get_slices_in_physical_units(pole, client):
    stored = pole.stored
    setup = Setup(stored.plan.controller, stored.agent(), stored.plan.scene, 1, TEST, (0,))
    with open_batches(client, setup) as (batch,):
        batch.send()
        rows = batch.controller.states(batch.receive().before)[0]
        broadcast = Broadcast(stored.progress)
        broadcast._watch(batch)
        insight, telemetry = broadcast._insight(batch), Telemetry(batch.world.spec)
        views = narrator_for(batch.controller).table_views()
    units = {it.axis.label: it.feature.unit for each in views for it in each.abstraction.axes}
    assert units == {
        "position": "m",
        "velocity": "m/s",
        "angle": "rad",
        "angular velocity": "rad/s",
    }
    telemetry.take(insight)
    notes = telemetry.latest
    assert telemetry.sliced and np.array_equal(telemetry.q, views[0].values)
    values = telemetry.values(telemetry.rows(None, notes), None, notes.values)
    assert values == pytest.approx(pole.q[rows].mean(axis=0))
