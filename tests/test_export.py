"""An exported file chooses as its run does, and what cannot be exported says why."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import uno
from driving import ROOT, here
from exported import in_c, in_python

import robosim
from robosim import plugins
from robosim.errors import BadInput
from robosim.export.agreement import COMPILERS, acted, differences, recorded
from robosim.export.header import Library
from robosim.export.python import rounded_in_order, source_of
from robosim.learning.policy import LinearPolicy, greedy
from robosim.learning.table import choose, make_table
from robosim.learning.tabular import Tabular

STORED = ROOT / "tests/stored/format-1"
QUICK = {"engine": "equations"}
DENSE = {"beams": 247, "field_of_view": 6.3, "dropout": 0.03, "mount": [0.05, 0.01, 0.3]}
OTHER_FEATURES = [
    {"feature": "nearest", "sector": [-1.0, 1.0], "edges": [0.3, 0.6]},
    {"feature": "nearest_bearing", "edges": [-0.5, 0.5]},
    {"feature": "goal_travel", "margin": 0.05, "edges": [0.5]},
    {"feature": "encounter", "speed": 0.5, "edges": [0.6]},
    {"feature": "encounter_side", "edges": [0.0]},
    {"feature": "floor_cell", "cell": 2.0},
]
BRAKES = QUICK | {"delay": 1, "robot.braking": 0.5}
TILES = {"abstraction.mirror": False, "abstraction.tilings": 4}
# The scene, the controller, the settings, the steps of training, and whether C can hold it.
RUNS = {
    "table": ("arena", "q-learning", QUICK, 5000, True),
    "delay": ("arena", "td-lambda", QUICK | {"delay": 2}, 10_000, True),
    "dense": ("arena", "actor-critic", QUICK | {"lidar": DENSE}, 5000, True),
    "car": ("car", "sarsa", QUICK | {"delay": 1}, 10_000, True),
    "movers": ("crossing", "td-lambda", QUICK, 10_000, True),
    "weak brakes": ("arena", "q-learning", BRAKES, 5000, True),
    "a car's weak brakes": ("car", "q-learning", BRAKES, 5000, True),
    "weak brakes among movers": ("crossing", "q-learning", BRAKES, 5000, True),
    "other features": (
        "crossing",
        "q-learning",
        QUICK | {"abstraction": {"mirror": False, "axes": OTHER_FEATURES}},
        5000,
        True,
    ),
    "cart-pole": ("cartpole", "td-lambda", QUICK | {"delay": 2}, 20_000, True),
    "holding": ("swingup", "q-lambda", QUICK, 20_000, True),
    "tilings": ("cartpole", "q-lambda", QUICK | TILES, 20_000, True),
    "grid": ("four-by-three", "dyna-q", {}, 2000, True),
    "game": ("tic-tac-toe", "q-learning", {}, 10_000, True),
    "gymnasium": ("gym:Blackjack-v1", "monte-carlo", {}, 5000, True),
    "fuzzy-q": ("arena", "fuzzy-q", QUICK, 5000, True),
    "lqr": ("cartpole", "lqr", QUICK | {"delay": 2}, 100, True),
    "auto": ("arena", "q-lambda", QUICK | {"abstraction": "auto"}, 15_000, False),
    "dqn": ("arena", "dqn", QUICK | {"frames": 2}, 5000, False),
    "options": ("traps", "options", QUICK, 15_000, False),
    "doorways": ("four-rooms", "options", {"interruption": True}, 5000, False),
}
TOO_LARGE_FOR_AN_UNO = ("dense", "game")

needs_compiler = pytest.mark.skipif(not any(map(shutil.which, COMPILERS)), reason="needs C")


@pytest.fixture
def train(address, tmp_path):
    def trained(scene, controller=None, settings=(), steps=200, **more):
        more |= {"out": tmp_path / "run", "connect": address}
        keys = {"validation": False, **dict(settings)}
        return robosim.train(scene, controller, steps=steps, settings=keys, **more)

    return trained


@pytest.fixture(scope="module")
def cliff(address, tmp_path_factory):
    return robosim.train("cliff", steps=2000, out=tmp_path_factory.mktemp("cliff"), connect=address)


def check_stands_alone(text):
    """The modules that a file holds share one namespace, and import nothing but numpy."""
    tree = ast.parse(text, feature_version=(3, 10))
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    modules |= {node.names[0].name for node in ast.walk(tree) if isinstance(node, ast.Import)}
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = [node.targets[0] for node in tree.body if isinstance(node, ast.Assign)]
    names += [node.id for target in targets for node in ast.walk(target) if hasattr(node, "id")]

    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"numpy"}
    assert [name for name in names if names.count(name) > 1] == []


def check_on_an_uno(name, policy, choices, folder):
    """There `int` has 16 bits, `double` has 32, and a table is misread unless through flash."""
    flags = ["-x", "c++", "-DSTEADY=0", *uno.WARNINGS]
    built = uno.build(folder, uno.HERE / "firmware.c", *flags, compiler="avr-g++")
    if name in TOO_LARGE_FOR_AN_UNO:
        assert '#error "This policy' in built.stderr
        return
    assert built.returncode == 0, built.stderr
    firsts, observations, *_ = zip(*choices, strict=True)
    replay = uno.replay(folder, firsts, observations)
    assert replay.agreement(acted(policy, choices)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_file_chooses_as_its_run_does_on_10000_steps(name, train, client, tmp_path):
    *arguments, has_c = RUNS[name]
    run = train(*arguments)
    choices = recorded(client, run.stored, 10_000)

    assert len(choices) == 10_000 and len({choice.action.tobytes() for choice in choices}) > 1
    policy = in_python(run, tmp_path)
    check_stands_alone((tmp_path / "policy.py").read_text("utf-8"))
    assert differences(policy, choices) == 0
    if has_c:
        assert differences(in_c(run, tmp_path), choices) == 0
        if uno.INSTALLED:
            check_on_an_uno(name, policy, choices[:200], tmp_path)
    else:
        with pytest.raises(BadInput, match=r"export a \.py file"):
            run.export(tmp_path / "policy.h")


@pytest.mark.slow
def test_stored_options_keep_the_bug_rule(address, client, tmp_path):
    run = robosim.load(STORED / "options-run", connect=address)

    assert differences(in_python(run, tmp_path), recorded(client, run.stored, 10_000)) == 0


@pytest.mark.slow
def test_a_rollouts_rows_will_do_and_pending_commands_are_remembered(train, tmp_path):
    run = train("cartpole", "lqr", QUICK | {"delay": 2, "time_limit": 1})
    policy, rollout = in_python(run, tmp_path)(), run.rollout()
    sensed = {name: values for name, values in rollout.items() if not name.startswith("pending")}

    for step, command in enumerate(rollout["action"]):
        now = {name: values[step] for name, values in sensed.items()}
        assert policy.act(now) == pytest.approx(command)
    with pytest.raises(ValueError, match="needs the field 'velocity'"):
        policy.act({"position": 0.0})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Taxi-v4", "Blackjack-v1", "Pendulum-v1"])
def test_gymnasiums_own_observations_and_actions_will_do(name, train, tmp_path):
    policy = in_python(train(f"gym:{name}", steps=20_000), tmp_path)()
    environment = gymnasium.make(name)

    for seed in range(20):
        observation, info = environment.reset(seed=seed)
        action = policy.act(observation, info.get("action_mask"))
        assert info.get("action_mask", [1] * len(policy.actions))[action]
        taken = action if policy.commands is None else policy.commands[action].astype(np.float32)
        assert environment.action_space.contains(taken)


def test_the_file_needs_only_numpy_and_holds_only_the_modules_that_it_uses(cliff):
    text = Path(cliff.export().file).read_text("utf-8")

    check_stands_alone(text)
    assert "def drive" not in text and "def room" not in text


def test_all_the_modules_that_files_may_hold_can_share_one():
    points = plugins.installed()["feature"]
    modules = [point.module for point in points if point.module.startswith("robosim.")]
    modules += ["robosim_controllers.options.policy", "robosim_controllers.dqn.network"]
    text = source_of([*modules, "robosim.world.deployment", "robosim.export.driving"])

    check_stands_alone(text)
    exec(text, {"__name__": __name__})


@needs_compiler
def test_export_says_whether_it_could_check_the_c(cliff, tmp_path, monkeypatch):
    checked = cliff.export(tmp_path / "policy.h")
    assert checked.checked and "chose as the run does in 500 of 500" in str(checked)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", shutil.which("false", path=os.defpath))
    unchecked = cliff.export(tmp_path / "policy.h")
    assert not unchecked.checked and "could not be checked" in str(unchecked)


@needs_compiler
@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        ("= fmax(best, values[i])", "= values[i]", "would choose otherwise"),
        ("COMMANDS[action]", "COMMANDS[0]", "would choose otherwise"),
        ("return action;", "return action", "does not build"),
    ],
)
def test_c_with_a_fault_is_not_written(cliff, right, wrong, reason, tmp_path, monkeypatch):
    add = Library.add

    def add_with_a_fault(self, paragraph, *names):
        add(self, paragraph.replace(right, wrong), *names)

    monkeypatch.setattr(Library, "add", add_with_a_fault)

    with pytest.raises(BadInput, match=reason):
        cliff.export(tmp_path / "policy.h")
    assert not list(tmp_path.iterdir())


def test_a_wrong_observation_is_refused(cliff, tmp_path):
    policy = in_python(cliff, tmp_path)()

    assert policy.act([3, 0]) == policy.act({"row": 3, "column": 0}) == cliff.q[36].argmax()
    with pytest.raises(ValueError, match="has 2 numbers, not 3"):
        policy.act([0, 1, 2])
    with pytest.raises(ValueError, match="'column' is NaN"):
        policy.act([0, np.nan])


def test_shorter_values_keep_their_order_and_their_ties():
    values = np.array([[1.23456789, 2.0, 2.0], [1.00001, 1.00002, -3.14159], [0.0, 1e-300, 0.0]])
    rounded = rounded_in_order(values).tolist()

    assert rounded == [[1.235, 2, 2], values[1].tolist(), values[2].tolist()]


def test_only_an_unchanged_export_is_replaced_unasked(cliff, tmp_path):
    path = tmp_path / "policy.py"
    cliff.export(path)
    first = path.read_bytes()
    cliff.export(path)
    assert path.read_bytes() == first

    for mine in (b"", first.replace(b"import", b"import  ", 1), first + b"print(1)\n"):
        path.write_bytes(mine)
        with pytest.raises(BadInput, match="add overwrite=True"):
            cliff.export(path)
        assert path.read_bytes() == mine
    cliff.export(path, overwrite=True)
    assert path.read_bytes() == first
    with pytest.raises(BadInput, match=r"\.py for Python, or in \.h for C"):
        cliff.export(tmp_path / "policy.txt")


@pytest.mark.slow
def test_a_users_text_stays_text(train, tmp_path):
    text = '\'""" */ \\ ??/ {0} %s ~NAME λ\u202e\n#error'
    actions = [{"name": text, "speed": 1}, {"name": "*/", "turn": 1}, {"name": "\\", "turn": -1}]
    run = train("arena", settings=QUICK | {"name": text, "actions": actions})
    policy = in_python(run, tmp_path)
    in_c(run, tmp_path)
    program = '#include "policy.h"\n#include <stdio.h>\nint main(void) { puts(POLICY_ORIGIN); }'
    compiling = ["cc", "-std=c99", "-x", "c", "-", "-o", "origin", "-lm"]
    subprocess.run(compiling, input=program, text=True, cwd=tmp_path, check=True)

    assert policy.actions == (text, "*/", "\\") and text in policy.origin
    assert subprocess.check_output([tmp_path / "origin"]).decode() == policy.origin + "\n"
    assert "\u202e" not in (tmp_path / "policy.py").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "controller", "reason"),
    [
        ("arena", "navigator", "plans on a map"),
        ("rooms", "options", "only skills of the kinds seek"),
        ("random-walk", "prediction", "and no policy"),
        ("tiger", "belief", "hidden state"),
        ("gym:MountainCar-v0", "q-lambda", "not yet found its scales"),
    ],
)
def test_what_cannot_be_exported_says_why(scene, controller, reason, train):
    run = train(scene, controller, steps=1000)

    with pytest.raises(BadInput, match=f"cannot be exported: .*{reason}"):
        run.export()
    assert not (run.folder / "policy.py").exists()


@pytest.mark.slow
def test_a_feature_in_python_is_refused(train):
    axes = {"abstraction.axes": [{"feature": "sum", "edges": [5.0]}]}
    run = train("cliff", settings=axes, features={"sum": lambda view: view["row"] + view["column"]})

    with pytest.raises(BadInput, match="'sum' is a Python function"):
        run.export()


@pytest.mark.slow
def test_a_users_rule_is_exported_unless_it_chooses_in_its_own_way(train, tmp_path):
    class Learner(Tabular):
        def learn(self, step):
            self.q.values[step.before.state, step.action] = step.reward + step.action

    run = train("cliff", Learner, steps=2000)
    assert in_python(run, tmp_path)().act([3, 0]) == run.q[36].argmax()

    Learner.epsilon = 1.0  # which `act` reads, so only playing it shows the difference
    with pytest.raises(BadInput, match="would choose otherwise"):
        run.export()
    Learner.act = lambda self, view: np.zeros(len(view.state), int)
    with pytest.raises(BadInput, match="code of its own"):
        run.export()


@pytest.mark.slow
def test_a_users_controller_is_exported_by_the_policy_that_it_gives(train, tmp_path):
    class Leaning(robosim.Controller):
        def as_policy(self):
            return LinearPolicy(np.array([[0.0, 0.0, -50.0, -5.0]]), np.array([10.0]))

        def act(self, view):
            return self.as_policy().choose(view, self.rng.random)

    run = train("cartpole", Leaning, QUICK)

    for make in (in_python, in_c):
        assert make(run, tmp_path)().act([0.5, 0.5, 0.1, -0.2]) == pytest.approx([4.0])


@pytest.mark.parametrize("tilings", [1, 3])
def test_a_policy_chooses_as_a_learner_that_does_not_explore(tilings):
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=(1, 20, 5)) / 10  # with many ties
    rows, draws = rng.integers(20, size=(1000, tilings)), rng.random(1000)
    allowed = rng.random((1000, 5)) < 0.6
    learners = choose(
        make_table(values, np.zeros_like(values), 0.1), rows, allowed, 0.0, 0.0, draws
    )

    assert np.array_equal(greedy(values[0], rows, allowed, draws), learners)


@pytest.mark.slow
def test_the_command_writes_in_the_runs_folder_by_default(cliff):
    said = here("export", cliff.folder)

    assert said["file"] == str(cliff.folder / "policy.py") and not said["drives"]
    assert robosim.load(cliff.folder).steps == cliff.steps
