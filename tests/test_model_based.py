"""model-based: its parts against independent sums, and the whole on bodies that it is not told."""

from types import SimpleNamespace

import numpy as np
import pytest
from exported import in_c, in_python
from msgspec.structs import replace
from robosim_controllers.model_based import ModelBased, ModelBasedParameters, briefing
from robosim_controllers.model_based.fitting import Regression, Trial, disagree, sparse_bayes
from robosim_controllers.model_based.grid import Grid, round_a_circle, spaced
from robosim_controllers.model_based.memory import PARTS, Ending, Memory
from robosim_controllers.model_based.model import ORDERS, within_a_turn
from robosim_controllers.model_based.planner import (
    Scales,
    Task,
    linearised,
    lowest_point,
    regulator,
)
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator

import robosim
from robosim.abstraction import Field, Fields
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.export.agreement import differences, recorded
from robosim.learning.controller import Agent, Context, Step, View
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.training.training import Training
from robosim.world.loader import load_scene
from robosim.world.world import build_world

DT = 0.02
QUICK = {"engine": "equations"}


def test_half_a_table_reads_as_the_whole_one_does():
    grid, rng = Grid([spaced(2, 5, 1.5), round_a_circle(7, 0.6)]), np.random.default_rng(0)
    whole = rng.normal(size=grid.shape)
    whole -= whole[::-1, ::-1]
    points = rng.uniform(-2, 2, (2, 50))
    half = whole.ravel()[: grid.size // 2 + 1]

    expected = RegularGridInterpolator(grid.axes, whole)(points.T)
    assert grid.interpolate(half, points) == pytest.approx(expected)
    assert grid.interpolate(half, np.array([[9.0], [np.pi]])) == pytest.approx(whole[-1, -1])


def test_the_best_drive_is_the_bottom_of_a_parabola():
    drives, bottoms = np.array([-1, -0.5, 0, 0.2, 1]), np.array([-3, -0.4, 0.15, 2])

    assert lowest_point(drives, (drives[:, None] - bottoms) ** 2) == pytest.approx(
        [-1, -0.4, 0.15, 1]
    )


def test_sparse_regression_finds_a_few_weights_from_fewer_rows_than_features():
    rng, weights = np.random.default_rng(0), np.zeros(len(ORDERS))
    weights[np.argsort(ORDERS)[[0, 2, 9]]] = 1.0, -0.7, 0.4
    features = rng.normal(size=(25, len(weights)))

    assert sparse_bayes(features, features @ weights) == pytest.approx(weights, abs=0.02)


def pendulum_trial(length, seed, seconds=3):
    """A point mass on a rod, whose hinge accelerates at 12 m/s² for each unit of drive.

    Its motor has a dead zone of 0.15 and is two steps late, and its encoder reads 0.02 too much.
    """

    def motion(_, state, push):
        return state[1], push, state[3], (9.8 * np.sin(state[2]) - push * np.cos(state[2])) / length

    commands = np.random.default_rng(seed).uniform(-1, 1, round(seconds / DT) // 5).repeat(5)
    states = [np.array([0, 0, 1.0, 0])]
    for command in [0, 0, *commands[:-2]]:
        push = 12 * np.sign(command) * max(abs(command) - 0.15, 0) / 0.85
        states.append(solve_ivp(motion, (0, DT), states[-1], args=[push]).y[:, -1])
    x, _, angle, _ = np.transpose(states)
    v, omega = (np.diff(each, prepend=each[0]) / DT for each in (x, angle))
    return Trial(np.array([x, v, within_a_turn(angle + 0.02), omega])[:, 1:], commands[1:])


def test_the_fit_finds_a_pendulums_physics_and_faults_from_positions_alone():
    model = Regression([pendulum_trial(0.5, seed) for seed in (0, 1)], DT).fit()
    slopes = linearised(model, 0.0)

    assert model.delay == pytest.approx(2.5 * DT, abs=0.2 * DT)  # differences lag by half a step
    assert (model.dead_zone, model.zero) == pytest.approx((0.15, 0.02), abs=0.01)
    assert slopes[:, 4] == pytest.approx([12, -12 / 0.5], rel=0.05)
    assert slopes[1, 2] == pytest.approx(9.8 / 0.5, rel=0.05)

    task = Task(DT, 1.0, 0.2, 10.0)
    a, b = np.eye(4, k=1) * [[1], [0], [1], [0]], np.array([0, 12, 0, -24])
    a[3, 2] = 9.8 / 0.5
    gains = regulator(model, task, Scales.of(model, task))
    assert np.linalg.eigvals(a - np.outer(b, gains)).real.max() < 0


@pytest.mark.parametrize(("length", "changed"), [(0.5, False), (0.7, True)])
def test_only_a_changed_body_disagrees_with_earlier_trials(length, changed):
    earlier, recent = [pendulum_trial(0.5, 0)], [pendulum_trial(length, 1, seconds=2)]
    both = Regression(earlier + recent, DT).fit()

    assert disagree(earlier, recent, both, DT, proven=True) == changed


@pytest.mark.parametrize(
    ("scene", "keys", "words"),
    [
        ("cliff", {}, "cliff does not describe itself as one"),
        ("swingup", {"copies": 8}, "learns on one body"),
        ("swingup", {"validation": True}, "by its own trials"),
        ("swingup", {"steps": [100, 200]}, "stops by itself"),
        ("swingup", {"train.time_limit": 5}, "give train.model-based.time_limit"),
        ("swingup", {"alpha": 0.5}, "has no use for it"),
    ],
)
def test_what_it_cannot_do_is_refused(scene, keys, words, address, tmp_path):
    with pytest.raises(BadInput, match=words):
        robosim.train(scene, "model-based", settings=keys, out=tmp_path / "run", connect=address)
    assert not (tmp_path / "run").exists()


def test_more_than_four_dimensions_are_refused(client):
    spec = client.open(load_scene("swingup", QUICK)).spec
    cart, pole = spec.details["mechanism"]["coordinates"]

    for coordinates, words in (([cart, pole, pole], "and swingup has 6"), ([cart], "one pole")):
        with pytest.raises(BadInput, match=words):
            briefing(replace(spec, details={"mechanism": {"coordinates": coordinates}}))


@pytest.fixture(scope="module")
def lab(address, tmp_path_factory):
    out = tmp_path_factory.mktemp("lab")
    return robosim.train("lab-swingup", seed=3, out=out, report=True, connect=address)


@pytest.mark.slow
def test_it_swings_up_a_laboratory_rig_in_seconds_and_stops_by_itself(lab):
    memory = Memory(lab.stored.progress.policy)
    endings = [entry.ending for entry in memory.log]

    assert endings[0] == Ending.EXPLORED and endings[-3:] == [Ending.SUCCEEDED] * 3
    assert lab.episodes["success"].tolist() == [ending == Ending.SUCCEEDED for ending in endings]
    assert lab.summary.experience == pytest.approx(lab.steps * DT) and lab.summary.experience < 30
    assert len(memory.experience) == lab.steps + len(endings)
    assert memory.log[-1].error < 0.2 < memory.log[1].error
    assert sum(memory.tables[name].nbytes for name in PARTS) < 256_000
    assert lab.evaluate(20, seed=1).success_rate == 1
    assert (lab.folder / "report.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize("all_sway", [False, True])
def test_a_table_that_sways_must_stand_for_longer(all_sway, address, tmp_path, monkeypatch):
    """On this rig, a table may stand for 2 s in every trial, and fall after about 7.

    Whether one does hangs on the processor's rounding, so once every table counts as swaying.
    """
    if all_sway:
        monkeypatch.setattr("robosim_controllers.model_based.SWAY", 0.0)
    rig = {"dt": 0.005, "delay": 0, "substeps": 2, "track_limit": 0.744, "force": 10.1376}
    rig |= {"pole_length": 0.168, "pole_mass": 0.142336, "cart_mass": 0.512, "friction": 0.0488}
    rig |= {"motor": {"free_speed": 1.8, "dead_zone": 1.572, "lag": 0.00228}}
    rig |= {"stiction": 0.054272, "encoders.zero_error": -0.007}
    run = robosim.train(
        "lab-swingup", seed=1009, settings=QUICK | rig, out=tmp_path, connect=address
    )
    log = Memory(run.stored.progress.policy).log

    assert not all_sway or log[-1].seconds > 10 > log[-2].seconds
    assert run.summary.test.success_rate == 1


@pytest.mark.slow
def test_its_exports_choose_as_it_does(lab, client, tmp_path):
    choices = recorded(client, lab.stored, 1000)

    assert differences(in_python(lab, tmp_path), choices) == 0
    assert differences(in_c(lab, tmp_path), choices) == 0


@pytest.mark.slow
def test_a_reused_table_is_tried_and_then_improved_on_the_new_rigs_data(lab, address, tmp_path):
    longer = QUICK | {"pole_length": 0.7}
    run = robosim.train(
        "lab-swingup", settings=longer, reuse=lab.folder, out=tmp_path, connect=address
    )
    memory = Memory(run.stored.progress.policy)

    assert memory.log[0].ending == Ending.FAILED
    assert len(memory.experience) == run.steps + len(memory.log)
    assert run.summary.test.success_rate == 1


@pytest.mark.slow
def test_a_seed_repeats_and_a_resumed_run_loses_no_step(address, tmp_path):
    first, again = (
        robosim.train(
            "cartpole", "model-based", steps=100, settings=QUICK, out=out, connect=address
        )
        for out in (tmp_path / "first", tmp_path / "again")
    )
    np.testing.assert_equal(first.tables, again.tables)
    assert first.summary.test.success_rate == 1

    first.resume(2000)
    memory, before = Memory(first.stored.progress.policy), Memory(again.stored.progress.policy)
    assert np.array_equal(memory.experience[: len(before.experience)], before.experience)
    assert len(memory.experience) == first.steps + len(memory.log) and first.steps < 2000


@pytest.mark.slow
def test_training_opens_one_world_of_one_copy_and_plays_every_episode_that_it_begins(address):
    class Spy(Client):
        def send(self, message, line=None):
            sent.append(message)
            return super().send(message, line)

    sent, plan = [], make_plan("swingup", None, QUICK)
    with Spy(address, timeout=120) as client:
        Training(client, plan, progress := Progress(plan.new_agent())).run()
    ops = [message["op"] for message in sent if message["op"] in ("reset", "step")]

    assert [message["copies"] for message in sent if message["op"] == "open"] == [1]
    assert ops.count("step") == progress.steps
    assert ops[-1] == "step" and "reset reset" not in " ".join(ops)


class Bench:
    """A learner and a world in this process. The learner is handed `told`, and nothing else."""

    def __init__(self, keys, told=lambda spec: spec, **parameters):
        self.world = build_world(load_scene("lab-swingup", QUICK | keys))
        agent, world = Agent(ModelBasedParameters(**parameters)), SimpleNamespace()
        world.spec = told(self.world.spec)
        self.learner = ModelBased(Context(agent, world, None, np.random.default_rng(0), True))
        self.memory, self.fields = self.learner.memory, Fields(world.spec.observation)

    def view(self, observation):
        return View(observation[:, : self.fields.width], None, None, self.fields)

    def trial(self, changes=None):
        """Play a trial, with the world changed by hand at some of its steps."""
        learner = self.learner
        before = self.view(self.world.reset(len(self.memory.log))["observation"])
        for number in range(self.world.spec.step_limit):
            if number in (changes or {}):
                self.world.edit(0, changes[number])
            reply = self.world.step(action := learner.act(before))
            after, ended = self.view(reply["final_observation"]), reply["outcome"] > 0
            learner.learn(
                step := Step(before, action, None, after, reply["terminated"], ended, None)
            )
            verdict, before = learner.verdict(step), after
            learner.observe(step)
            if verdict is not None:
                break
        learner.between_trials()
        return verdict


@pytest.mark.slow
def test_it_learns_the_very_same_when_it_cannot_see_the_scenes_physics():
    """It also gets no reward, no state number, no pending command, and no world to ask."""

    def bare(spec):
        return SimpleNamespace(
            copies=1,
            dt=spec.dt,
            observation=[Field(name, "", 0, 0) for name in ("position", "angle")],
            command=spec.command,
            details={"mechanism": spec.details["mechanism"]},
        )

    told, blind = Bench({}), Bench({}, bare)
    other = {"cart_mass": 2.0, "pole_mass": 0.3, "pole_length": 1.0, "force": 30.0, "delay": 2}
    others = build_world(load_scene("lab-swingup", QUICK | other)).spec

    assert vars(bare(others)) == vars(bare(told.world.spec))
    while not told.trial():
        assert not blind.trial() and len(told.memory.log) < 8
    assert blind.trial()
    np.testing.assert_equal(told.memory.tables, blind.memory.tables)


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"pole_length": 0.9}, {"tip_mass": 0.3}], ids=str)
def test_it_notices_a_changed_pole_forgets_and_stands_again(change):
    bench = Bench({"rise_time": 6.0, "time_limit": 8.0}, keep_going=True)
    assert any(bench.trial() for _ in range(6))
    assert bench.memory.log[-1].seconds == pytest.approx(8) and not bench.learner.finished
    assert not any(entry.changed for entry in bench.memory.log)

    bench.trial({200: change})
    assert any(bench.trial() and bench.trial() for _ in range(8))
    assert any(entry.changed for entry in bench.memory.log)
    assert bench.memory.log[-1].error < 0.2
