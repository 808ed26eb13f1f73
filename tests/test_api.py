"""The Python API gives what the commands give, wherever it is called from."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import psutil
import pytest
from driving import ROOT, files_in, here, wait_for

import robosim
from robosim.api.arguments import keys_from
from robosim.client.private import shared_service

SMALL = {"rows": 3, "columns": 4, "obstacles": 0, "step_limit": 20}  # the goal is 5 steps away


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    return robosim.train("grid", steps=3200, seed=2, settings=SMALL, out="a")


def script(text, *arguments):
    Path("script.py").write_text(text)
    done = subprocess.run([sys.executable, "script.py", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_python_and_the_commands_agree(run):
    flags = [f"--set={key}={value}" for key, value in SMALL.items()]
    trained = here("train", "grid", "--steps", 3200, "--seed", 2, *flags, "--no-report")
    printed, result = here("eval", "a", "--episodes", 7), run.evaluate(episodes=7)

    np.testing.assert_array_equal(robosim.load(trained["run"]).q, run.q)
    assert json.loads(json.dumps({key: getattr(result, key) for key in printed})) == printed
    assert (result.episodes, result.mean_steps, run.q.shape) == (7, 5, (12, 4))
    assert pickle.loads(pickle.dumps(result)) == result
    assert "Success: 100.0% of 7" in repr(result) and "q-learning on grid" in repr(run)
    assert run.evaluate(3, settings={"step_limit": 2}).mean_steps == 2
    assert robosim.solve("cliff").start_value == -13


def test_episodes_are_the_columns_of_the_file(run):
    rows = np.genfromtxt("a/episodes.csv", delimiter=",", names=True, excludelist=[])

    assert len(run.episodes) == len(rows.dtype.names)
    for ours, theirs in zip(run.episodes.values(), rows.dtype.names, strict=True):
        np.testing.assert_allclose(ours, rows[theirs], atol=1e-3)


def test_a_rollout_has_a_row_for_each_action(run):
    steps = run.rollout(seed=2)

    moves = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])[steps["action"]]
    cells = np.column_stack([steps["row"], steps["column"]])
    assert (cells + moves).tolist() == [*cells[1:].tolist(), [2, 3]]
    assert steps["reward"].tolist() == [-1] * 5


@pytest.mark.slow
def test_a_run_goes_on_and_is_filmed_from_another_folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)

    assert run.resume(steps=4e3).steps == robosim.load(tmp_path / "a").steps == 4000
    assert Path(film := run.film()) == tmp_path / "a" / "film.gif"
    assert "base64,R0lGOD" in film._repr_html_()
    assert not (tmp_path / "a" / ".lock").exists()


def test_figures_leave_matplotlib_as_it_was(run):
    before = dict(dict.items(matplotlib.rcParams))

    report, curves = run.plot(), robosim.plot({"one": run, "two": run})

    assert report._repr_png_().startswith(b"\x89PNG") and len(curves.axes[0].lines) == 2
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_settings_are_taken_as_people_write_them():
    given = {"a.b": np.float32(0.5), "a": {"c.d": (np.int64(1), 2)}, "e": Path("f"), "g": np.eye(1)}

    keys = keys_from(given, steps=np.int64(3))

    assert json.loads(json.dumps(keys)) == keys
    assert keys == {"a": {"b": 0.5, "c": {"d": [1, 2]}}, "e": "f", "g": [[1]], "steps": 3}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"controller": "q-lerning"}, "did you mean 'q-learning'"),
        ({"controller": dict}, "subclass of robosim.Controller"),
        ({"steps": 1.5}, "steps: expected a whole number"),
        ({"seed": -1}, "seed: expected a whole number"),
        ({"settings": "rows=3"}, "give a dictionary"),
        ({"settings": {"slipp": 0.1}}, "did you mean 'slip'"),
    ],
)
def test_an_error_is_an_exception_and_leaves_nothing(arguments, message, tmp_path):
    with pytest.raises(robosim.BadInput, match=message):
        robosim.train("grid", **arguments)
    assert not files_in(tmp_path)


def test_threads_share_one_service_and_get_the_same_tables(run):
    def train(_):
        return robosim.train("grid", steps=3200, seed=2, settings=SMALL)

    with shared_service() as before, ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(train, range(2)))

    assert runs[0].folder != runs[1].folder and all((it.q == run.q).all() for it in runs)
    with shared_service() as after:
        assert after is before


def test_an_interrupt_saves_the_run_and_says_where(capsys):
    class Impatient(robosim.Controller):
        def act(self, view):
            if self.agent.steps == 160:
                os.kill(os.getpid(), signal.SIGINT)
            return np.zeros(len(view.state), int)

    with pytest.raises(KeyboardInterrupt, match="saved in a") as stop:
        robosim.train("grid", Impatient, steps=10**9, copies=16, out="a")

    assert robosim.load("a", controller=Impatient).steps == stop.value.run.steps == 176
    assert "saved in a" in capsys.readouterr().err and "unfinished" in repr(stop.value.run)


def test_a_study_says_what_a_class_needs():
    class Local(robosim.Controller):
        def act(self, view):
            return view.state

    with pytest.raises(robosim.BadInput, match=r"Local cannot reach the workers.*\.py file"):
        robosim.study({"scenes": ["grid"], "controllers": [Local]})


UNGUARDED = """
import psutil, robosim
from mine import Right

print("begun")
robosim.train("grid", steps=32)
print(robosim.train("gym:lake:Pond-v0", steps=64).q.shape)
keys = {"scenes": ["random-walk"], "set": {"episodes": 2}, "seeds": 1, "controllers": [Right]}
print(robosim.study(keys).cases[0]["test_steps"])
print([it.pid for it in psutil.Process().children(recursive=True)])
"""
RIGHT = """
import robosim

class Right(robosim.Controller):
    def act(self, view):
        return (view["position"] >= 0).astype(int)
"""
LAKE = """
import gymnasium

lake = "gymnasium.envs.toy_text:FrozenLakeEnv"
gymnasium.register("Pond-v0", lake, max_episode_steps=9, kwargs={"desc": ["SF", "FG"]})
"""


@pytest.mark.slow
def test_a_script_needs_no_guard_and_leaves_no_process():
    Path("mine.py").write_text(RIGHT)
    Path("lake.py").write_text(LAKE)

    *lines, children = script(UNGUARDED).splitlines()

    assert lines == ["begun", "(4, 4)", "10.0"]
    assert wait_for(lambda: not any(map(psutil.pid_exists, json.loads(children))))


REMOTE = """
import sys, robosim

assert "numpy" not in sys.modules
robosim.Controller
world = robosim.connect(sys.argv[1]).open("grid", settings={"rows": 5})
world.reset()
print(*sys.modules)
"""


def test_a_remote_controller_imports_no_world(address):
    forbidden = "robosim.world", "robosim.kinds", "robosim.service", "pybullet"

    modules = script(REMOTE, address).split()

    assert "robosim.client.connection" in modules
    assert not [name for name in modules if name.startswith(forbidden)]


def test_every_export_exists():
    assert all(hasattr(robosim, name) for name in dir(robosim))
    assert {"kinds", "robots", "sensors", "tasks", "features"} < robosim.list().keys()


def test_settings_cross_the_wire(address):
    def speed_after_one_push(**settings):
        with client.open("cartpole", settings=settings) as world:
            before = world.reset()["observation"][0, 1]
            return world.step([1])["observation"][0, 1] - before

    with robosim.connect(address) as client:
        assert abs(speed_after_one_push(delay=np.int64(1))) < 0.01 < 0.15 < speed_after_one_push()


def test_settings_from_the_wire_read_no_file(client):
    Path("secret.txt").write_text("S..G")
    assert robosim.show("grid", settings={"layout": Path("secret.txt")}).states == 4

    for key in ("layout", "extends"):
        with pytest.raises(robosim.BadInput):
            client.open("grid", settings={key: Path("secret.txt").absolute()})


@pytest.mark.slow
def test_a_result_names_its_engine():
    run = robosim.train("cartpole", steps=64, settings={"engine": "equations"})
    keys = {"scenes": ["cartpole"], "controllers": ["random"], "set": {"steps": 64}, "seeds": 1}
    study = robosim.study(keys | {"test_episodes": 1}, "study", workers=1)

    assert run.summary.engine == run.evaluate(1).engine == "equations"
    assert "Engine: equations" in repr(run.summary)
    assert "Engine: bullet" in repr(run.evaluate(1, settings={"engine": "bullet"}))
    assert robosim.show("cartpole").engine == study.cases[0]["engine"] == "bullet"
    for name in ("report.html", "runs.csv", "curves.csv", "summary.csv"):
        assert "bullet" in Path("study", name).read_text("utf-8")
    assert "engine" not in robosim.show("grid")


@pytest.mark.slow
def test_the_manuals_examples_run():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")

    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)), names := {})

    assert robosim.load("runs/centred", **names["own"]).steps > 2000
