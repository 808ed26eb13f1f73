"""`explain` is the reference for keys, so none may lack its words."""

import json

import pytest
from driving import here

import robosim
from robosim import plugins
from robosim.api.explaining import keys_in
from robosim.checking import Record
from robosim.world.randomisation import Uniform


class Wheel(Record, frozen=True):
    radius: float = 0.1  # metres


class Cart(Record, frozen=True):
    """A docstring is no key's comment."""

    label: str = "# not a comment"
    # Kilograms, with
    # the wheels.
    mass: float | Uniform[float] = 2.0
    wheels: tuple[Wheel, ...] = ()  # from the front


class HeavyCart(Cart, frozen=True):
    mass: float = 9.0


def keys_of(result, what):
    return {it["key"]: it for it in result[what]["keys"]}


def test_a_keys_meaning_is_the_comment_above_or_beside_it():
    assert [it[:3] for it in keys_in(Cart, Cart(mass=3.0))] == [
        ("label", "# not a comment", ""),
        ("mass", 3.0, "Kilograms, with the wheels (may be { uniform = [low, high] })"),
        ("wheels", (), "from the front"),
        ("wheels[].radius", 0.1, "metres"),
    ]
    assert ("mass", 9.0, "Kilograms, with the wheels") in [it[:3] for it in keys_in(HeavyCart)]


def test_every_key_has_its_words():
    names = {"train", "study", *(it for what in plugins.GROUPS for it in plugins.names(what))}
    subjects = [(name, it) for name in sorted(names) for it in robosim.explain(name).values()]
    keys = [(name, key) for name, subject in subjects for key in subject["keys"]]

    assert len(keys) > 500
    assert [(name, key["key"]) for name, key in keys if not key["meaning"]] == []
    assert [name for name, subject in subjects if not subject["about"]] == []


def test_a_scenes_values_are_its_own_with_the_formulas_worked_out(tmp_path):
    scene = tmp_path / "big.toml"
    scene.write_text('extends = "arena"\nvariables.scale = 2\nfriction.uniform = [0.3, 1.0]')

    result = robosim.explain(scene)

    assert keys_of(result, "scene")["bounds"]["value"] == (-6, -6, 6, 6)
    assert '\nfriction = {"uniform": [0.3, 1.0]}\n' in result.words
    assert json.loads(json.dumps(result))["scene"]["file"] == str(scene)


def test_a_key_narrows_the_list_to_itself_and_those_within_it():
    movers = ["movers", "movers.count", "movers.radius", "movers.speed"]

    assert [*keys_of(here("explain", "crossing", "movers"), "scene")] == movers
    assert [*keys_of(here("explain", "arena", "goal"), "scene")] == ["goal"]
    assert keys_of(here("explain", "arena", "train.copies"), "scene")["train.copies"]["value"] == 32
    assert keys_of(here("explain", "bandit", "ucb"), "controller")["ucb"]["value"] == 0


def test_the_keys_that_the_loader_uses_up_are_explained_too(tmp_path):
    scene = tmp_path / "wide.toml"
    scene.write_text('extends = "maze"\nvariables.wet = 0.2\nslip.formula = "wet"')

    assert robosim.explain(scene, "variables.wet").words.startswith("variables.wet = 0.2\n")
    assert '"rover"' in robosim.explain(scene, "as").words
    assert "start from" in robosim.explain(scene, "extends").words
    assert "as" not in keys_of(robosim.explain("cartpole"), "scene")


@pytest.mark.parametrize(
    ("words", "cure"), [(["sarza"], "'sarsa'"), (["arena", "lidar.beems"], "'lidar.beams'")]
)
def test_a_slip_is_told_the_nearest_name(words, cure):
    with pytest.raises(robosim.BadInput, match=f"did you mean {cure}"):
        robosim.explain(*words)
