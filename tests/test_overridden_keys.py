"""A key that another would override is refused, and never dropped in silence."""

from pathlib import Path

import pytest
from driving import here

import robosim
from robosim.kinds.grid.layout import plan_of
from robosim.studies.cases import cases_of, study_from
from robosim.world.loader import load_scene, save_scene, take_scene_keys, with_keys


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scene_in(text):
    Path("mine.toml").write_text(text)
    return load_scene("mine.toml")


def start_of(scene):
    rows, columns = plan_of(scene).starts.nonzero()
    return [*columns, *rows]


@pytest.mark.parametrize(
    "keys",
    [{"rows": 20}, {"obstacles": 10}, {"layout_seed": 3}, {"train": {"obstacles": 10}}],
)
def test_a_size_under_a_layout_is_refused(keys):
    with pytest.raises(robosim.BadInput, match="has a layout"):
        load_scene("maze", keys)
    with pytest.raises(robosim.BadInput, match="has a layout"):
        with_keys(load_scene("maze"), keys, files=False)
    assert not load_scene("maze", keys | {"layout": ""}).layout


@pytest.mark.parametrize("first", ['kind = "grid"', 'extends = "grid"'])
@pytest.mark.parametrize(
    ("key", "cause"), [("columns = 9", "has a layout"), ("start = [1, 0]", "S elsewhere")]
)
def test_a_file_may_not_contradict_its_drawing(first, key, cause):
    with pytest.raises(robosim.BadInput, match=cause):
        scene_in(f'{first}\nlayout = "S..G"\n{key}')


def test_a_drawing_with_sizes_left_over_from_the_page_still_opens():
    text = 'kind = "grid"\nrows = 8\ncolumns = 8\nobstacles = 12\nlayout = ".S#.\\n...G"'

    assert start_of(scene_in(f"{text}\nstart = [1, 0]")) == [1, 0]


def test_the_letters_of_a_saved_drawing_can_be_moved():
    keys = {"layout": "S...\n...G", "start": [1, 0], "goal": [3, 1]}
    path = save_scene(take_scene_keys("grid", keys).written, Path())
    assert start_of(load_scene(path)) == [1, 0]

    assert start_of(scene_in(path.read_text().replace(".S..", "..S."))) == [2, 0]


def test_a_new_drawing_moves_an_inherited_start():
    scene_in('extends = "grid"\nstart = [0, 1]')

    assert start_of(load_scene("mine.toml", {"layout": ".S.\n..G"})) == [1, 0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--set alpha=0.2 --set train.alpha=0.3", "alpha overrides train.alpha"),
        ("--set train.q-learning.alpha=0.2 --set train.alpha=0.3", "overrides train.alpha"),
        ("--episodes 5 --set train.steps=50", "episodes overrides train.steps"),
        ("--steps 500 --set validation=true", "over half"),
    ],
)
def test_train_refuses_a_key_that_would_do_nothing(flags, cause, address):
    with pytest.raises(robosim.BadInput, match=cause):
        here("train", "maze", *flags.split(), "--connect", address)
    assert not Path("runs").exists()


def test_validation_happens_on_the_budget_that_its_refusal_names(address):
    keys = {"validation.episodes": 2, "step_limit": 10, "train.step_limit": 10}
    with pytest.raises(robosim.BadInput, match="steps=80,"):
        robosim.train("maze", steps=79, settings=keys, connect=address)

    assert robosim.train("maze", steps=80, settings=keys, connect=address).stored.progress.best


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"vary": {"rows": [6, 20]}}, "has a layout"),
        ({"set": {"alpha": 0.1}, "vary": {"alpha": [0.1, 0.2]}}, "both `set` and `vary`"),
        ({"set": {"reward.step": 1}, "vary": {"reward": {"step": [0]}}}, "both `set` and `vary`"),
        ({"set": {"alpha": 0.1}, "vary": {"train.alpha": [0.2, 0.3]}}, "overrides train.alpha"),
        (
            {"scenes": [{"scene": "maze", "set": {"slip": 0.1}}], "vary": {"slip": [0.0, 0.2]}},
            "both `set` and `vary`",
        ),
    ],
)
def test_a_study_refuses_a_key_that_would_do_nothing(keys, cause):
    study = study_from({"scenes": ["maze"], "controllers": ["q-learning"]} | keys)

    with pytest.raises(robosim.BadInput, match=cause):
        cases_of(study, Path())
