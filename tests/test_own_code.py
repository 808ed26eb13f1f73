"""The code that runs is the code that was given: a user's file, and the helpers beside it."""

import pickle
import py_compile
import shutil
import sys
from dataclasses import replace
from importlib.util import cache_from_source
from pathlib import Path

import numpy as np
import pytest
from driving import files_in, here

import robosim
from robosim import plugins
from robosim.checking import checked
from robosim.errors import BadInput, Failure
from robosim.runs import code
from robosim.runs.folder import StoredRun
from robosim.studies import batches
from robosim.studies.batches import batches_of, run_batch
from robosim.studies.cases import Study, cases_of
from robosim.training.bundle import Bundle
from robosim.training.catalogue import find_controller

# In a corridor of four cells, going right takes 3 steps, and going left never ends.
CORRIDOR = 'kind = "grid"\nlayout = "S..G"\nstep_limit = 10\n'
RIGHT, LEFT = "WAY = 1\n", "WAY = 3\n"
MINE = """import numpy as np
import robosim

class Mine(robosim.Controller):
    def act(self, view):
        self.table("notes", 1)
        import helper
        return np.full(self.spec.copies, helper.WAY)
"""
INTRUDER = "raise SystemExit('this was never approved')\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write({"corridor.toml": CORRIDOR, "old/mine.py": MINE, "new/mine.py": MINE})
    write({"old/helper.py": LEFT, "new/helper.py": RIGHT})


@pytest.fixture
def train(address):
    common = ["--connect", address, "--no-report"]
    return lambda *flags: here("train", *flags, *common)


@pytest.fixture
def steps(address):
    common = ["--connect", address, "--episodes", 1]
    return lambda *flags: here("eval", "run", *flags, *common)["mean_steps"]


@pytest.fixture
def run(train):
    train("corridor.toml", "-c", "old/mine.py", "--steps", 32, "--out", "run")
    return Path("run")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def plant_bytecode(source):
    write({"planted.py": INTRUDER})
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile("planted.py", cache_from_source(source), invalidation_mode=unchecked)


def forget_the_checkpoints_code(run):
    """Leave a folder that has only its controller.py."""
    with np.load(run / "policy.npz") as archive:
        kept = {name: archive[name] for name in archive.files if not name.startswith("code/")}
    np.savez(run / "policy.npz", **kept)
    lines = (run / "run.json").read_text().splitlines()
    (run / "run.json").write_text("\n".join(it for it in lines if '"code"' not in it))
    shutil.rmtree(run / "helpers", ignore_errors=True)


def works():
    contenders = [{"name": it, "controller": f"{it}/mine.py"} for it in ("old", "new")]
    keys = {"scenes": ["corridor.toml"], "controllers": contenders, "set": {"steps": 32}}
    study = checked({**keys, "seeds": 1, "points": 1, "test_episodes": 1}, Study)
    return [work for case in cases_of(study, Path()) for work in batches_of(study, case)]


def test_a_bundle_holds_what_is_imported_and_nothing_else():
    imported = {
        "helper.py": "from rules.ways import WAY\nimport plain.sub as s\nfrom rules import *",
        "rules/__init__.py": "__all__ = ['starred']",
        "rules/starred.py": "",
        "rules/ways.py": "from . import deep\nfrom .deep.er import WAY",
        "rules/deep/__init__.py": "",
        "rules/deep/er.py": "from ..starred import *\nfrom controller import WAY",
        "plain/sub.py": "import json, wave",
        "controller.py": RIGHT,
    }
    others = {"unused.py": INTRUDER, "numpy.py": INTRUDER, "wave.py": INTRUDER}
    main = MINE + "    from helper import WAY\n"
    write({f"a/{name}": text for name, text in (imported | others | {"mine.py": main}).items()})
    path = list(sys.path)

    assert Bundle.read(Path("a/mine.py")).helpers.keys() == imported.keys()
    assert find_controller("a/mine.py").WAY == 1
    assert sys.path == path and "helper" not in sys.modules


def test_a_study_gives_each_contender_its_own_helper_with_no_files(client, tmp_path):
    sent = pickle.loads(pickle.dumps(works()))
    for folder in ("old", "new"):
        shutil.rmtree(folder)

    assert [run_batch(client, it, tmp_path)["test/0/steps"][0] for it in sent] == [10, 3]


def test_a_controller_that_adds_its_folder_to_the_path_lends_no_helper(monkeypatch):
    monkeypatch.syspath_prepend("old")

    assert [work.helpers["helper.py"].decode() for work in works()] == [LEFT, RIGHT]


def test_an_edit_to_a_helper_repeats_only_its_work():
    old, new = (work.key for work in works())
    write({"old/helper.py": "WAY = 2\n"})

    assert [work.key in (old, new) for work in works()] == [False, True]


def test_an_edit_to_robosim_repeats_the_work(client, tmp_path, monkeypatch):
    copy = shutil.copytree(robosim.__path__[0], tmp_path / "copy")

    def keys():
        batches._digest_of.cache_clear()
        with monkeypatch.context() as patch:
            patch.setattr(robosim, "__path__", [str(copy)])
            found = works()
        batches._digest_of.cache_clear()
        return found[0]

    before = keys()
    (copy / "views" / "style.py").write_text("")
    assert keys().key == before.key
    (copy / "learning" / "table.py").write_text("")
    assert keys().key != before.key
    with pytest.raises(Failure, match="installed code differs"):
        run_batch(client, replace(before, installed="other"), tmp_path)


def test_a_run_stands_alone(run, steps):
    shutil.rmtree("old")

    assert steps() == 10
    assert (run / "controller.py").read_text() == MINE
    assert (run / "helpers" / "helper.py").read_text() == LEFT


def test_a_run_goes_on_with_mended_code(run, train, steps):
    with pytest.raises(BadInput, match="is finished"):
        train(run, "--resume", "-c", "new/mine.py")
    train(run, "--resume", "-c", "new/mine.py", "--steps", 64)
    shutil.rmtree("new")

    assert steps() == 3
    assert (run / "helpers" / "helper.py").read_text() == RIGHT


def test_mended_code_is_committed_with_its_tables(run, train, steps, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, StoredRun.open_for_training(run, "new/mine.py") as mended:
        patch.setattr(code, "write_copies", killed)
        with pytest.raises(KeyboardInterrupt):
            mended.save()

    assert steps() == 3


def test_mended_code_that_cannot_start_changes_nothing(run, train):
    write({"new/mine.py": MINE.replace('"notes", 1', '"notes", 2')})
    before = files_in(run)

    with pytest.raises(BadInput, match="shape"):
        train(run, "--resume", "-c", "new/mine.py", "--steps", 64)
    assert files_in(run) == before


def test_eval_never_mixes_other_code_with_a_runs_tables(run, steps):
    write({"fixed.py": MINE.replace('self.table("notes", 1)', ""), "helper.py": RIGHT})

    assert (steps("-c", "old/mine.py"), steps("-c", "fixed.py")) == (10, 3)
    with pytest.raises(BadInput, match="not the controller that trained"):
        steps("-c", "new/mine.py")
    with pytest.raises(BadInput, match="not the code that trained"):
        here("film", run, "-c", "new/mine.py")


def test_bytecode_never_runs(run, steps):
    for source in ("old/mine.py", "old/helper.py", "run/controller.py", "run/helpers/helper.py"):
        plant_bytecode(source)

    assert steps() == steps("-c", "old/mine.py") == steps("-c", run / "controller.py") == 10


def test_a_strangers_files_shadow_nothing(train, steps, monkeypatch):
    beside = "import os, sys\nsys.path.insert(0, os.path.dirname(__file__))\nimport colorsys\n"
    write({"old/mine.py": beside + MINE})
    monkeypatch.setattr(sys, "path", list(sys.path))
    train("corridor.toml", "-c", "old/mine.py", "--steps", 32, "--out", "run")
    names = ["helper.py", "numpy.py", "colorsys.py", "helpers/colorsys.py"]
    write({f"run/{name}": INTRUDER for name in names})

    for flags in ([], ["-c", "run/controller.py"]):
        monkeypatch.delitem(sys.modules, "colorsys")
        assert steps(*flags) == 10


def test_trust_is_for_the_whole_bundle(run, steps, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("another account").absolute()))
    code.trust(Bundle.read(Path("new/mine.py")))  # the same file, with another helper

    with pytest.raises(BadInput, match=r"helpers/helper.py\), and then add: -c run/controller.py"):
        steps()
    assert steps("-c", run / "controller.py") == steps() == 10


def test_an_edited_copy_is_neither_run_nor_ignored(run, steps):
    write({"run/helpers/helper.py": INTRUDER})

    with pytest.raises(BadInput, match="has changed since"):
        steps()


def test_a_folder_with_a_lone_controller_opens(run, steps):
    forget_the_checkpoints_code(run)
    code.trust(Bundle.read(run / "controller.py"))
    write({"run/helper.py": INTRUDER})

    with pytest.raises(ModuleNotFoundError, match="helper"):
        steps()
    assert steps("-c", "old/mine.py") == 10
    write({"run/controller.py": MINE.replace("import helper", "").replace("helper.WAY", "1")})
    assert steps("-c", run / "controller.py") == steps() == 3


@pytest.mark.parametrize(
    ("helper", "cause"),
    [
        ("\nimport absent", r"helper.py, line 2: ModuleNotFoundError: No module named 'absent'"),
        ("def (:", r"SyntaxError: .*helper.py, line 1"),
        ("raise SystemExit(0)", "helper.py, line 1: SystemExit"),
    ],
)
def test_a_broken_helper_names_the_cause(helper, cause):
    write({"old/mine.py": "import helper\n" + MINE, "old/helper.py": helper})

    with pytest.raises(BadInput, match=cause):
        find_controller("old/mine.py")


def test_a_broken_plug_in_names_its_cause_and_spares_the_list(tmp_path, monkeypatch, capsys):

    write({"site/broken_one.py": "import absent", "site/b-1.dist-info/METADATA": "Name: b\n"})
    write({"site/b-1.dist-info/entry_points.txt": "[robosim.controllers]\nb = broken_one:B"})
    monkeypatch.syspath_prepend(tmp_path / "site")
    plugins.installed.cache_clear()
    try:
        listed = here("list")["controllers"]
    finally:
        plugins.installed.cache_clear()

    assert "sarsa" in listed and "b" not in listed
    assert "broken_one:B: ModuleNotFoundError: No module named 'absent'" in capsys.readouterr().err
