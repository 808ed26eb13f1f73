import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robosim.errors import BadInput
from robosim.training.plan import make_plan
from robosim.world.formulas import described
from robosim.world.loader import BUNDLED, load_scene, with_keys
from robosim.world.schemas import data_of


def force(formula, **keys):
    return load_scene("cartpole", {"force": {"formula": formula}, **keys}).force


def test_a_formula_follows_keys_variables_and_defaults():
    variables = {"whole": "cart_mass + pole_mass", "spare": 0.5}
    assert force("whole * gravity * spare + hold.steps", cart_mass=2.9, variables=variables) == 15.7
    assert force("max(1, 2 ** 3, -cart_mass)", cart_mass={"uniform": [1, 2]}) == 8


@pytest.mark.parametrize(
    ("scene", "keys", "words"),
    [
        ("arena", {}, "among 8 to 12 boxes"),
        ("arena", {"scatter": 3}, "among 3 boxes"),
        ("thicket", {"robot": {"radius": 0.2}}, "a robot 0.4 m across"),
        ("swingup", {"angle_limit": 0.5236}, "within 30° for 10 s more"),
        ("balancer", {"push": {"force": {"uniform": [1, 2.5]}}}, "pushes of 1 to 2.5 N"),
        ("bandit", {"step_limit": 25_000}, "within 25,000 pulls"),
        ("grid", {"description": "{S, G} {reward} {none} {1 +}"}, "{S, G} {reward} {none} {1 +}"),
    ],
)
def test_a_description_quotes_the_keys_that_are_in_force(scene, keys, words):
    assert words in described(data_of(load_scene(scene, keys)))


def test_no_bundled_description_has_a_number_of_its_own():
    for path in BUNDLED.glob("*.toml"):
        (line,) = re.findall("^description = .*", path.read_text("utf-8"), re.MULTILINE)
        assert not re.search(r"\d", re.sub(r"\{.*?\}|\(.*?\)", "", line)), line


def test_round_gives_the_whole_numbers_that_counts_need():
    assert load_scene("cartpole", {"delay": {"formula": "round(0.055 / dt)"}}).delay == 3
    assert make_plan("arena", None, {"dt": 0.05}).budget.fewest_steps == 200_000
    assert force("round(9.6) ** -1 * tan(atan(50))") == 5


def test_bins_follow_the_robot_until_a_run_starts_and_are_then_frozen():
    def edges(scene):
        return scene.abstraction.axes[2].edges

    scene = make_plan("arena", None, {"robot": {"radius": 0.24}}).scene

    assert edges(scene)[0] == pytest.approx(2 * edges(load_scene("arena"))[0])
    assert edges(with_keys(scene, {"robot": {"radius": 0.12}})) == edges(scene)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("force + 1", "circle"),
        ("gravty", "did you mean 'gravity'"),
        ("name", "name is not a number"),
        ("__import__('os')", "not made of numbers"),
        ("dt.__class__", "not a number"),
        ("9 ** 9 ** 9 ** 9", "force: expected"),
        ("round(1 / 0)", "not made of numbers"),
        ("0 / 0", "force: expected"),
    ],
)
def test_a_wrong_formula_names_its_cause(formula, cause):
    with pytest.raises(BadInput, match=cause):
        force(formula)


@pytest.mark.parametrize("keys", [{"robot": {"speed": -1}}, {"robot": {"speed": "fast"}}])
def test_a_wrong_key_is_blamed_and_not_the_formula_that_reads_it(keys):
    with pytest.raises(BadInput, match=r"robot\.speed"):
        load_scene("arena", keys)


@given(st.lists(st.sampled_from([*"1.+-*/()[], e\0", "dt", "min", "**", "force"])).map("".join))
def test_any_text_gives_a_number_or_a_refusal(formula):
    try:
        assert 0 < force(formula) <= 1000
    except BadInput as error:
        assert "force" in str(error)


def test_a_variable_that_nothing_reads_is_refused():
    with pytest.raises(BadInput, match="did you mean 'scale'"):
        load_scene("arena", {"variables": {"scal": 2}})
