"""Scene files, --set, and the order in which training settings win."""

from contextlib import suppress

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from robosim.errors import BadInput
from robosim.learning.parameters import Decay
from robosim.training.plan import make_plan
from robosim.world.loader import catalogue, load_scene
from robosim.world.overlay import nested, parse_settings
from robosim.world.schemas import data_of, for_training, scene_from

MINE = """extends = "arena"
start = [-2, 0, 0]   # whole numbers are numbers too
obstacles = [{ shape = "box", at = [1.0, -1.0], size = [0.4, 0.8], yaw = 0.3 }]
[robot]
radius = 0.2
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.toml", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return str(tmp_path / name)

    return write


def test_a_scene_overrides_only_what_it_names(write):
    write(MINE, "my scenes/базис.toml")

    scene = load_scene(write('extends = "базис.toml"\nrobot.speed = 0.3', "my scenes/slow.toml"))

    assert (scene.name, scene.start) == ("slow", (-2, 0, 0))
    assert (scene.robot.radius, scene.robot.speed, scene.robot.turn_rate) == (0.2, 0.3, 2.0)


def test_a_file_from_notepad_is_the_same_scene(write):
    clean = load_scene(write(MINE))

    assert load_scene(write(MINE.replace("\n", " \r\n"), encoding="utf-8-sig")) == clean


@pytest.mark.parametrize("name", catalogue())
def test_a_resolved_scene_survives_json(name):
    scene = load_scene(name)

    assert scene_from(msgspec.json.decode(msgspec.json.encode(data_of(scene)))) == scene


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINE + "raduis = 1", "robot: unknown key 'raduis'; did you mean 'radius'?"),
        (MINE + "speed = -1", "robot.speed: expected a number > 0"),
        (MINE + "speed = nan", "robot.speed: expected a number"),
        (MINE + 'speed = "fast"', "robot.speed: expected a number or a table, got text"),
        (MINE + "[train]\nalfa = 1", "[train]: unknown key 'alfa'; did you mean 'alpha'?"),
        (MINE + "[train.rewrd]", "did you mean 'reward'?"),
        (MINE + "[train.abstraction]", "must be the same in training and in the test"),
        (MINE.replace("size", "sise"), "obstacles[0]: unknown key 'sise'; did you mean 'size'?"),
        (MINE.replace('"box"', '"boxx"'), "obstacles[0].shape: unknown value 'boxx'; did you mean"),
        ('extends = "arena"\nstart = [0, 0, 90]', "radians, from -6.3 to 6.3; 90° is 1.571"),
        (MINE.replace("arena", "arema"), "unknown scene 'arema'; did you mean 'arena'?"),
        (MINE.replace("arena", "mine.toml"), "goes round in a circle"),
        (MINE.replace("0.2", "0,2"), "not valid TOML"),
        ("scatter = 3", 'extends = "arena"'),
        ("a = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("#" * 9_000_000, "limit of 8 MB"),
    ],
    ids=range(16),
)
def test_a_bad_file_names_itself_the_key_and_the_cure(write, text, message):
    with pytest.raises(BadInput) as error:
        load_scene(write(text))

    assert "mine.toml" in str(error.value) and message in str(error.value)


def test_set_reads_values_as_people_type_them():
    settings = ["a.b=1", "a.c = .5", "d=[1, 2]", "e=random", "f=True", 'g="x"']

    expected = {"a": {"b": 1, "c": 0.5}, "d": [1, 2], "e": "random", "f": True, "g": "x"}
    assert parse_settings(settings) == expected


def test_later_and_more_particular_settings_win(write):
    text = (
        "[train]\ngamma = 0.5\ntime_limit = 3.0\n[train.td-lambda]\ngamma = 0.6\ntime_limit = 4.0"
    )
    path = write(f'extends = "cartpole"\n{text}')
    child = write('extends = "mine.toml"\n[train]\ngamma = 0.7', "child.toml")

    plans = [make_plan(path), make_plan(path, "td-lambda"), make_plan(child, "td-lambda")]
    plans.append(make_plan(path, "td-lambda", {"gamma": 0.8, "alpha": {"start": 0.25}}))

    assert [plan.parameters.gamma for plan in plans] == [0.5, 0.6, 0.7, 0.8]
    assert [for_training(plan.scene).time_limit for plan in plans] == [3, 4, 4, 4]
    assert plans[0].scene.time_limit == 10
    assert plans[3].parameters.alpha == Decay(0.25, visits=30, power=0.7)  # the rest is cartpole's


def dotted_keys(data, prefix=""):
    for key, value in data.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from dotted_keys(value, f"{prefix}{key}.")


SCENES = {name: data_of(load_scene(name)) for name in ("arena", "cartpole", "cliff")}
PLACES = [(name, key) for name, data in SCENES.items() for key in [*dotted_keys(data), "as"]]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=5,
)


@settings(max_examples=400)
@example(("arena", "map"), "~nobody-here")
@given(st.sampled_from(PLACES), VALUES)
@pytest.mark.slow
def test_any_value_anywhere_is_accepted_or_explained(place, value):
    name, key = place

    with suppress(BadInput):
        assert make_plan(name, None, nested(key, value)).scene.kind == SCENES[name]["kind"]
