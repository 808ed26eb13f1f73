"""A run's folder serves as a scene, and an edited scene is saved as a file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from driving import ROOT
from PIL import Image

import robosim
from robosim.errors import BadInput
from robosim.kinds.grid.layout import plan_of
from robosim.kinds.grid.looks import GridEditor
from robosim.runs.folder import StoredRun
from robosim.training.plan import make_plan
from robosim.world.floor_looks import FloorEditor
from robosim.world.loader import catalogue, load_scene, save_scene, take_scene_keys
from robosim.world.overlay import undotted
from robosim.world.schemas import changed, data_of

STORED = sorted(it.parent for it in (ROOT / "tests/stored").glob("*/*/run.json"))


def same_but_for_its_name(scene, other):
    def text(it):
        return json.dumps(data_of(it) | {"name": ""}, sort_keys=True)

    return text(scene) == text(other)


def test_a_run_is_trained_solved_and_shown_as_a_scene(tmp_path, address, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"layout": "S#G\n...", "alpha": 0.7, "discount": 1.0}
    first = robosim.train(
        "maze", "sarsa", steps=300, settings=settings, out="maze", connect=address
    )
    again = robosim.train(first.folder, connect=address)

    assert again.folder != first.folder
    np.testing.assert_array_equal(*(it.stored.progress.policy["q"] for it in (first, again)))
    assert robosim.solve(first.folder)["path_steps"] == 4
    assert robosim.solve("./maze", settings={"discount": 0.5})["start_value"] == 0.5**3
    assert robosim.solve("maze")["path_steps"] == 14  # the bundled one
    assert robosim.show("maze")["states"] == 6
    assert robosim.show("maze", settings={"layout": "S.G"})["states"] == 3
    plan = make_plan("./maze", "q-learning", {"discount": 0.5})
    assert (plan.parameters.alpha, plan.parameters.gamma, plan.budget.steps) == (0.7, 0.5, 300)
    (tmp_path / "slippery.toml").write_text('extends = "./maze"\nslip = 0.5')
    assert load_scene("slippery.toml").layout == "S#G\n..."
    with pytest.raises(BadInput, match=r"a run as well as a bundled scene.*\./maze"):
        robosim.train("maze", connect=address)


@pytest.mark.parametrize("folder", STORED, ids=lambda it: it.name)
def test_a_stored_run_gives_its_own_plan_and_can_be_saved(folder, tmp_path):
    code = None
    if (folder / "controller.py").exists():  # a run's own code runs only once it has been given
        shutil.copytree(folder / "helpers", tmp_path, dirs_exist_ok=True)
        code = str(shutil.copy(folder / "controller.py", tmp_path / "mine.py"))
    stored, plan = StoredRun.open(folder, code).plan, make_plan(str(folder), code)
    scene = changed(plan.scene, {"controller": stored.scene.controller})

    assert same_but_for_its_name(scene, stored.scene)
    assert (Path(plan.name).name, plan.budget) == (stored.name, stored.budget)
    assert plan.parameters == stored.parameters
    saved = make_plan(str(save_scene(take_scene_keys(str(folder), {}).written, tmp_path)), code)
    assert same_but_for_its_name(saved.scene, plan.scene)
    assert (saved.parameters, saved.budget) == (plan.parameters, plan.budget)


def test_a_run_outlives_its_map_and_its_robots_file(tmp_path):
    Image.fromarray(np.pad(np.full((80, 80), 254, np.uint8), 2)).save(tmp_path / "lab.png")
    (tmp_path / "lab.yaml").write_text(
        "image: lab.png\nresolution: 0.05\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196"
    )
    robot = shutil.copy(ROOT / "examples/trundle.urdf", tmp_path)
    plan = make_plan(str(tmp_path / "lab.yaml"), None, {"robot": {"urdf": robot}})
    StoredRun.create(plan, tmp_path / "run").close()
    for name in ("lab.png", "lab.yaml", "trundle.urdf"):
        (tmp_path / name).unlink()

    scene, _, written = take_scene_keys(str(tmp_path / "run"), {})
    for source in (tmp_path / "run", save_scene(written, tmp_path)):
        again = make_plan(str(source))
        assert same_but_for_its_name(again.scene, plan.scene)
        assert (again.name, again.parameters) == ("navigator", plan.parameters)
    assert scene.map and scene.robot.urdf


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 99}, "upgrade robosim"),
        ({"budget": None}, "damaged"),
        ({"scene": {"kind": "grid", "train": 3}}, "damaged"),
        ({"controller": "q_learning.py"}, "cannot run a file; pass it with `controller`"),
    ],
)
def test_a_run_that_cannot_be_trained_again_says_why(tmp_path, change, cause):
    folder = shutil.copytree(ROOT / "tests/stored/format-1/corridor-run", tmp_path / "run")
    (folder / "run.json").write_text(
        json.dumps(json.loads((folder / "run.json").read_text()) | change)
    )
    with pytest.raises(BadInput, match=cause):
        make_plan(str(folder))


def test_every_bundled_scene_is_saved_whole(tmp_path):
    for name in catalogue():
        scene, _, written = take_scene_keys(name, {})
        assert same_but_for_its_name(load_scene(save_scene(written, tmp_path)), scene), name


def test_saving_overwrites_nothing_and_stays_in_its_folder(tmp_path):
    (tmp_path / "up-edited-1.toml").write_text("mine")
    (tmp_path / "up-edited-2.toml").symlink_to(tmp_path / "elsewhere")
    first, second = (take_scene_keys("maze", {"name": "../up", "slip": it}) for it in (0.1, 0.2))
    paths = [save_scene(it.written, tmp_path) for it in (first, second, first)]

    assert paths == [tmp_path / f"up-edited-{number}.toml" for number in (3, 4, 3)]
    assert (tmp_path / "up-edited-1.toml").read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()
    assert "\n..#....#.\n" in paths[0].read_text()
    with pytest.raises(BadInput, match="cannot write"):
        save_scene(first.written, tmp_path / "absent")


def test_a_rearranged_floor_is_saved_as_it_stands(client, tmp_path):
    keys = {"obstacles": [{"shape": "cylinder", "at": [0, 0], "radius": 0.2}], "scatter": 3}
    scene, _, written = take_scene_keys("arena", keys)
    with client.open(scene) as world:
        start = world.reset(3, look=True)["look"]["start"]
        world.ask("edit", change=(move := {"move": "obstacle", "index": 0, "to": [0.1, 9.0]}))
        world.ask("edit", change={"move": "goal", "to": [-start[0], -start[1]]})
        edited = world.ask("edit", change={"move": "piece", "index": 1, "to": [0.0, 0.0]})["look"]
    keys = FloorEditor.moved(data_of(scene), move)
    keys |= FloorEditor.fixed(data_of(scene) | keys, edited)

    with client.open(
        load_scene(save_scene(take_scene_keys(written, keys).written, tmp_path))
    ) as it:
        look, obstacles = it.reset(99, look=True)["look"], it.scenery()["obstacles"]
    assert obstacles[[0, 2], :2].tolist() == [[0.1, 3.0], [0.0, 0.0]]
    np.testing.assert_allclose(obstacles[1:], edited["pieces"])
    for key in ("start", "goal", "ranges"):
        np.testing.assert_allclose(look[key], edited[key], atol=1e-4)


def typed(layout, **fields):
    scene = load_scene("grid", {"layout": layout, "goal": [2, 1]})
    return plan_of(changed(scene, undotted(GridEditor.typed(data_of(scene), fields))))


def test_the_fields_reshape_a_drawn_maze():
    grown = typed("S#.\n...", rows=3, columns=4)
    assert grown.walls.astype(int).tolist() == [[0, 1, 0, 0], [0] * 4, [0] * 4]
    assert np.argwhere(grown.goals).tolist() == [[1, 2]]
    assert np.argwhere(typed("S#.\n...", columns=2).goals).tolist() == [[1, 1]]
    assert typed("S#.\n...", obstacles=2).walls.astype(int).tolist() == [[0, 1, 1], [0, 0, 0]]
    assert not typed("S#.\n...", obstacles=0).walls.any()
    with pytest.raises(BadInput, match="the most is 2"):
        typed("S#.\n...", obstacles=3)
    with pytest.raises(BadInput, match="rows"):
        typed("S#.\n...", rows=0)
