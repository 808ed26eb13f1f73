"""Plug-ins, as their authors meet them: the manual, the contract tests and the example package."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distributions
from types import SimpleNamespace

import numpy as np
import pytest
from driving import ROOT, robosim_json, wait_for
from driving import robosim as command
from packaging.version import Version
from PIL import Image
from serving import ask, plain, serving
from test_docs import blocks_of
from visiting import at_a_terminal

import robosim
from robosim import plugins
from robosim.kinds.chain import ChainWorld
from robosim.testing import check_feature, check_robot, check_scene, check_sensor, check_task
from robosim.world.loader import load_scene
from robosim.world.world import build_world

EXAMPLE = ROOT / "examples" / "plugin"
SOURCES = {it.stem: it.read_text("utf-8") for it in (EXAMPLE / "robosim_example").glob("*.py")}
QUICK = {"engine": "equations"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return what lays out the example's parts as pip would, with one edit."""

    def forget():
        plugins.installed.cache_clear(), plugins.load.cache_clear()
        for name in SOURCES:
            sys.modules.pop(name, None)

    def install(old="", new=""):
        assert not old or sum(it.count(old) for it in SOURCES.values()) == 1
        for name, source in SOURCES.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new), "utf-8")
        project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text("utf-8"))["project"]
        text = "".join(
            f"[{group}]\n" + "".join(f"{name} = {it}\n" for name, it in points.items())
            for group, points in project["entry-points"].items()
        )
        (info := tmp_path / "parts-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: parts\nVersion: 1\n")
        (info / "entry_points.txt").write_text(text.replace("robosim_example.", ""))
        shutil.copy(EXAMPLE / "roam.toml", tmp_path)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.chdir(tmp_path)
        forget()

    yield install
    forget()


def test_plug_ins_need_only_public_names():
    nodes = [node for source in SOURCES.values() for node in ast.walk(ast.parse(source))]
    modules = {it.module for it in nodes if isinstance(it, ast.ImportFrom)}
    modules |= {name.name for it in nodes if isinstance(it, ast.Import) for name in it.names}

    assert modules == {"typing", "numpy", "msgspec", "robosim"}
    assert all(getattr(robosim, name) is not None for name in dir(robosim))


def test_a_plug_ins_keys_are_explained(install):
    install()
    (key,) = robosim.explain("roam").task["keys"]

    assert key == {"key": "metres", "value": 3.0, "meaning": "how far it must drive"}


@pytest.mark.slow
def test_the_manuals_parts_keep_the_contract(install):
    install()
    exec(dict(blocks_of("docs/extending.md"))["python"], {})


def test_the_example_keeps_the_contract(install):
    install()
    exec((EXAMPLE / "tests" / "test_contracts.py").read_text("utf-8"), tests := {})

    assert len([test() for name, test in tests.items() if name.startswith("test_")]) == 3


def test_the_parts_do_what_arithmetic_says(install):
    install()
    keys = {"scatter": 0, "start": [2.0, 0.0, 0.0], "goal": "none", "task": {"metres": 0.35}}
    keys |= {"sensors": {"sonars": {"noise": 0.0}}, "abstraction": {"mirror": False}}
    world = build_world(load_scene("roam.toml", keys))
    fields, _ = world.abstraction.fields, world.reset(0)
    steps = [world.step(np.array([[0.5, 0.0]])) for _ in range(4)]
    last = steps[-1]["final_observation"][0]

    assert [it["outcome"][0] for it in steps] == [robosim.RUNNING] * 3 + [robosim.GOAL]
    assert [it["reward"][0] for it in steps] == pytest.approx([10 * 0.5 * 0.2] * 4)
    assert fields.read(last, "x") == pytest.approx(2.4)
    assert fields.read(last, "sonars")[2] == pytest.approx(3 - 2.4)


CHECKS = SimpleNamespace(
    beam=lambda: check_scene("beam"),
    sonars=lambda: check_sensor("sonars", settings=QUICK),
    robot=lambda: check_robot("unicycle"),
    task=lambda: check_task("roam", {"metres": 1.5}, settings=QUICK),
    swing=lambda: check_feature("swing", settings=QUICK),
)
DRAW, CLEAR = "self.streams.uniform(2, copies)", "self.state[copies] = 0"
PAY, MEASURE = "pay = rests - ", 'seconds * fields.read(seen, "turn_rate")'
SHARED = (
    "World = type(self); World.rows = getattr(World, 'rows', np.zeros((9, 3))); "
    "self.state = World.rows[:copies]"
)
MISTAKES = [
    ("beam", DRAW, "np.random.random((len(copies), 2))", "two new worlds differ.*`streams`"),
    ("beam", "self.state.copy()", "self.state", "observation from advance.*return a copy"),
    ("beam", "self.state.copy()", "self.state[:, :2]", r"shape \(3, 2\), and should have \(3, 3\)"),
    ("beam", "return self.state[copies]", "return self.state.copy()", r"begin\(\).*has the shape"),
    ("beam", CLEAR, "pass", "left over from an earlier episode.*'velocity' was 0"),
    ("beam", PAY, "pay = self.state[:, 0].mean() - ", "depends on the other copies"),
    ("beam", "self.state = np.zeros((copies, 3))", SHARED, "another world changes"),
    ("beam", PAY, "pay = self.copies - ", "how many copies there are.*'reward'"),
    ("beam", PAY, "pay = np.nan - ", r"reward from advance\(\) holds NaN"),
    ("beam", '"m/s", -10, 10', '"m/s", -0.1, 0.1', "for 'velocity', which is declared"),
    ("beam", "[robosim.FALL, ", "[7, ", "gave the outcome 7"),
    ("beam", '"tilt": tilt}', '"tilt": tilt, "z": 1j}', "'z' from look.*cannot be sent as JSON"),
    ("beam", '"tilt": tilt}', '"tilt": tilt, "all": self.state}', r"look\(\) returned was changed"),
    ("beam", "(0.0, 0.0, 0.45)", "(0.0, -9.0, 9.0)", "the picture is blank"),
    ("beam", "if now.ending else None", "if now.ending else 'on'", r"draw\(\) gave a str"),
    ("beam", 'Editable("gravity"', 'Editable("g"', "'g' is `editable`"),
    ("sonars", "(self.echoes[copies] + noise)", "(hits)", r"Sonars.read\(\).*sonars has the shape"),
    ("sonars", "normal(keys.count, copies)", "normal(keys.count)[copies]", "`streams`"),
    ("sonars", "robosim.segments(*np.stack", "(np.stack", r"Sonars.lines\(\) gives has the shape"),
    ("robot", "np.stack([start, end]", "np.stack([end, end]", "must start where it was"),
    ("robot", "self.motion[:, :5] = ", "_ = ", "must leave `motion` at its end"),
    ("task", "self.driven[copies] = 0", "pass", "left over from an earlier episode"),
    ("task", "step.touched, outcome", "step.touched, outcome > 0", "Roam.judge.*holds bool"),
    ("swing", "-most, most", "0, most", "'swing' is declared from 0"),
    ("swing", MEASURE, f"{MEASURE} / len(seen)", "one observation alone"),
]


@pytest.mark.parametrize(("part", "old", "new", "words"), MISTAKES, ids=[it[3] for it in MISTAKES])
def test_the_contract_catches_a_mistake(install, part, old, new, words):
    install(old, new)

    with pytest.raises(AssertionError, match=words):
        getattr(CHECKS, part)()


@pytest.mark.parametrize(
    ("key", "spoil", "words"),
    [
        ("chance", lambda it: it * 0.5, "leads to . with chance 0.5"),
        ("rewards", lambda it: it + 1, "pays"),
        ("start", lambda it: np.roll(it, 1), "starts in state"),
    ],
)
def test_the_contract_catches_a_model_that_disagrees_with_play(monkeypatch, key, spoil, words):
    true = ChainWorld.model
    monkeypatch.setattr(ChainWorld, "model", lambda it: true(it) | {key: spoil(true(it)[key])})

    with pytest.raises(AssertionError, match=words):
        check_scene({"kind": "chain", "states": 5})


def test_a_field_that_takes_anothers_name_is_refused(install):
    install('Field("sonars"', 'Field("speed"')

    with pytest.raises(robosim.BadInput, match=r"two fields .* are called 'speed'"):
        check_sensor("sonars")


@pytest.mark.parametrize(
    ("feature", "keys", "words"),
    [
        ("swing", {"second": 1}, "did you mean 'seconds'"),
        ("swing", {"seconds": -1}, "seconds: expected a number > 0"),
        ("nearest", {"seconds": 1}, "unknown key 'seconds'; there are none"),
        ("speed", {"seconds": 1}, "unknown key 'seconds'; there are none"),
    ],
)
def test_keys_that_a_feature_does_not_take_are_refused(install, feature, keys, words):
    install()
    axes = [{"feature": feature, "keys": keys, "bins": 2}]

    with pytest.raises(robosim.BadInput, match=f"keys of the feature '{feature}'.*{words}"):
        load_scene("arena", {"abstraction": {"axes": axes}})


def test_the_contract_needs_no_test_runner():
    program = "import sys, robosim.testing; sys.exit('pytest' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.slow
def test_the_examples_parts_are_trained_and_filmed(install, tmp_path):
    install()
    there = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    command("train", "roam.toml", "--steps", 10_000, "--out", "run", "--no-report", **there)
    command("film", "run", "--out", "roam.gif", **there)

    assert robosim_json("eval", "run", "--episodes", 50, **there)["success_rate"] > 0.7
    assert Image.open("roam.gif").n_frames > 5
    assert "unknown robot 'unicycle'" in command("eval", "run", status=2).stderr


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which pip has installed the example."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder / "site"]
    # An older setuptools cannot build a wheel alone, so pip must fetch a newer one.
    offline = any(Version(it.version) >= Version("70.1") for it in distributions(name="setuptools"))
    subprocess.run([*pip, *["--no-build-isolation", "--no-index"] * offline, source], check=True)
    return folder / "site"


@pytest.fixture
def example(site, tmp_path, monkeypatch):
    """Only the processes that a test starts have the example."""
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_example_is_listed_and_served_to_a_client_that_lacks_it(example):
    listed = robosim_json("list")
    with serving() as service, plain(service.address) as socket:
        beam = ask(socket, {"op": "open", "scene": "beam"})
        ask(socket, {"op": "reset", "world": beam["world"], "seed": 0})
        step = ask(socket, {"op": "step", "world": beam["world"], "action": [2]})
        with robosim.connect(service.address) as client:
            rover = client.open("arena", settings={"sensors.sonars.count": 3})
            sonars, seen = rover.spec.observation[-1], rover.reset(0)["observation"]

    assert "beam" not in plugins.names("kind")
    assert "beam" in set(listed["scenes"]) & set(listed["kinds"])
    assert "sonars" in listed["sensors"] and "echo" in listed["features"]
    tilt = 0.7 * 0.12
    assert step["observation"][0][1:] == pytest.approx([0.1 * 5 / 7 * 9.8 * np.sin(tilt), tilt])
    assert (sonars.name, sonars.size) == ("sonars", 3) and (seen[0, -3:] <= 1.5).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "needs"), [("beam", "kind 'beam'"), (EXAMPLE / "sonar-arena.toml", "sensor 'sonars'")]
)
def test_the_example_is_trained_tested_and_filmed(example, monkeypatch, scene, needs):
    command("train", scene, "--out", "run")
    command("film", "run", "--out", "film.gif")

    assert robosim_json("eval", "run", "--episodes", 100)["success_rate"] > 0.8
    assert Image.open("film.gif").n_frames > 10 and Image.open("run/report.png").width
    monkeypatch.delenv("PYTHONPATH")
    refusal = command("eval", "run", status=2).stderr
    assert re.search(f"{needs}.*needs its package installed", refusal)


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["beam", EXAMPLE / "sonar-arena.toml"])
def test_the_example_is_shown_in_the_live_view(browse, example, tmp_path, scene):
    with at_a_terminal("watch", scene, "--steps", 10**7, cwd=tmp_path) as (_, url):
        page = browse(url)

        def shows_its_own_colour():
            """The beam is blue, and a sensor's lines are magenta."""
            page.picture("page.png")
            red, green, blue = np.array(Image.open("page.png").convert("RGB"), int)[:, :590].T
            if scene == "beam":
                return (blue - red > 80).sum() > 1000
            return ((red - green > 40) & (blue - green > 20)).sum() > 30

        page.get_by_text("This episode: step").wait_for()
        wait_for(shows_its_own_colour)
        if scene == "beam":
            page.get_by_role("button", name="Nudge the ball left", include_hidden=True).wait_for(
                state="attached"
            )
            page.open_tab("Parameters")
            page.sees("Gravity, m/s²")
