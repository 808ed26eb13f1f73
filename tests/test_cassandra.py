"""Cassandra's `.pomdp` format, and the world that it describes."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robosim.errors import BadInput
from robosim.kinds.pomdp.cassandra import parse
from robosim.world.loader import BUNDLED, load_scene

HEAD = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: go stay\nobservations: x y\n"
PLAIN = "T: * identity\nO: * uniform\n"
TIGER = (BUNDLED / "tiger.pomdp").read_text()


def tables(text):
    """Return T by action, state and next state, then O, and R where T is not 0."""
    pomdp = parse(text).pomdp
    moves = np.zeros((pomdp.actions, pomdp.states, pomdp.states))
    rewards = np.zeros((*moves.shape, pomdp.observations))
    moves[pomdp.action, pomdp.state, pomdp.next_state] = pomdp.chance
    rewards[pomdp.action, pomdp.state, pomdp.next_state] = pomdp.reward
    return moves, pomdp.sights, rewards


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start:\n.25 0 7.5e-1", [1, 0, 3]),
        ("start: 0.33333 0.33333 0.33333", [1, 1, 1]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [1, 0, 1]),
        ("start: 0 2", [1, 0, 1]),
        ("start include: b 2", [0, 1, 1]),
        ("start exclude: a", [0, 1, 1]),
    ],
)
def test_every_form_of_start(line, expected):
    start = parse(f"{HEAD}{line}\n{PLAIN}").pomdp.starts.sum(axis=0)

    assert start == pytest.approx(np.divide(expected, sum(expected)))


def test_every_form_of_entry_with_later_ones_winning():
    text = """start: c
        T:go uniform  T:stay identity  T: go: a reset  T: go: b 0 .5 .5  # a comment: T
        T: 1: 2: * 0   T: stay: c: a +1
        O: go 1 0  0 1  1 0   O: stay uniform   O: *: c 0.2 0.8   O: go: a uniform
        R: *: *: *: * - 1   R: go: b 1 2  3 4  5 6   R: go: a: c 7 8   R: stay: c: *: y 9"""
    moves, sights, rewards = tables(HEAD.replace("reward", "cost") + text)

    assert moves[0] == pytest.approx(np.array([[0, 0, 1], [0, 0.5, 0.5], [1 / 3] * 3]))
    assert moves[1].tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert sights[0].tolist() == [[0.5, 0.5], [0, 1], [0.2, 0.8]]
    assert sights[1].tolist() == [[0.5, 0.5], [0.5, 0.5], [0.2, 0.8]]
    assert rewards[0, 1, 1:].tolist() == [[-3, -4], [-5, -6]]
    assert rewards[0, 0, 2].tolist() == [-7, -8] and rewards[1, 2, 0].tolist() == [1, -9]


@pytest.mark.parametrize(
    "entry",
    [
        "T: go : a : b : 1.0  T: go : a : a : 0",
        "T: go : a : 0.0 1.0 0.0",
        "T: go : uniform  T: go : identity  T:go:a:*:0  T:go:a:b:1",
    ],
)
def test_a_colon_may_come_before_the_numbers(entry):
    moves, _, rewards = tables(f"{HEAD}{PLAIN}{entry}\nR: go : a : * : * : -2")

    assert moves[0].tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert rewards[0, 0, 1].tolist() == [-2, -2]


def test_tables_are_the_same_in_blocks_of_one_state(monkeypatch):
    text = f"""{HEAD}{PLAIN} T: go 0 1 0  0 .5 .5  1 0 0  T: *: c uniform  O: go 1 0  0 1  .2 .8
        R: *: *: *: * -1  R: go: b 1 2  3 4  5 6  R: stay: c: *: y 9"""
    whole = tables(text)
    monkeypatch.setattr("robosim.kinds.pomdp.cassandra.BLOCK", 1)

    assert all(map(np.array_equal, tables(text), whole))
    with pytest.raises(BadInput, match=r"line 13: the chances of 'T: go : c' add up to 0\.5"):
        parse(text + "\nT: go\n1 0 0\n0 1 0\n0 0 .5")


def test_names_may_be_the_formats_own_words():
    text = "states: T start O\nactions: reset R\nobservations: 1\nT: * identity O: * uniform"

    assert parse(text).names["states"] == ("T", "start", "O")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("OO: go : a : x 1", "line 8: 'OO' is not part of the format"),
        ("T: og uniform", "line 8: unknown action 'og'"),
        ("T: go : 3 uniform", "line 8: the states are numbered from 0 to 2"),
        ("T: go\n1 0 0\n0 .5 0\n0 0 1", "line 10: the chances of 'T: go : b' add up to 0.5"),
        ("T: go : a\n1 0\nO: * uniform", "line 8: this entry takes 3 numbers, but has 2"),
        ("T: go : a 1 0 0 0", "line 8: this entry takes 3 numbers, but has 4"),
        ("O: go : a\n1,0 0", "line 9: expected a number, not '1,0'"),
        ("O: go : a -0.5 1.5", "line 8: -0.5 is not between 0 and"),
        ("R: go : a : a : x 1e999", "line 8: inf is not between"),
        ("R: go 1", "line 8: R takes an action and a state"),
        ("start: 0.5 0.2 0.2", "line 8: start takes 3 chances"),
        ("T: go : a reset\nstart: b", "line 9: 'start' must come before any 'reset'"),
        ("states: 4", "line 8: 'states' is given twice"),
        ("T: go :", "line 8: the file ends"),
    ],
)
def test_errors_name_their_line(entry, message):
    with pytest.raises(BadInput, match=message):
        parse(HEAD + PLAIN + entry)


@pytest.mark.parametrize(
    "text",
    [
        "states: 99999999999",
        "states: 4000 actions: 200 observations: 2 T: * uniform",
        "states: 1000 actions: 2 observations: 1000 R: 0 : 0 : 0 : 0 1",
    ],
)
def test_a_short_file_cannot_ask_for_a_huge_model(text):
    with pytest.raises(BadInput, match="limit"):
        parse(text)


@given(st.data())
def test_a_damaged_file_is_a_valid_model_or_a_plain_refusal(data):
    words = " ".join(line for line in TIGER.splitlines() if not line.startswith("#")).split()
    strays = st.sampled_from([*words, "", "-", "²", "nan", "1e400", "include", "reset", "\n#"])
    for _ in range(data.draw(st.integers(1, 3))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(strays | st.text(max_size=3))
    try:
        moves, sights, _ = tables(" ".join(words))
    except BadInput as error:
        assert str(error).startswith("line ")
    else:
        assert np.allclose(moves.sum(axis=2), 1) and np.allclose(sights.sum(axis=2), 1)


def test_a_file_saved_on_windows_is_the_same_scene(tmp_path):
    path = tmp_path / "Tiger.POMDP"
    path.write_bytes(TIGER.replace("\n", " \t\r\n").encode("utf-8-sig"))

    assert all(map(np.array_equal, tables(load_scene(path).model), tables(TIGER)))


def test_the_world_follows_the_files_chances(client):
    world, copies = client.open("tiger", 4000), np.zeros(4000, int)
    assert (world.reset(1)["state"] == 2).all()  # nothing yet
    heard = world.step(copies)["state"]
    opened = world.step(copies + 1)["reward"]

    assert set(opened) == {-100, 10} and heard.mean() == pytest.approx(0.5, abs=0.03)
    assert (opened[heard == 0] == -100).mean() == pytest.approx(0.85, abs=0.03)


def test_no_reply_tells_two_hidden_states_apart(client):
    def replies(start):
        scene = {"kind": "pomdp", "discount": 0.9, "model": f"{HEAD}start: {start}\n{PLAIN}"}
        world = client.open(scene)
        said = [world.reset(3, look=True), *(world.step([0], look=True) for _ in range(5))]
        said = [{key: it[key] for key in it if key != "id"} for it in said]
        return repr((world.spec, world.scenery(), said)), world.render(0, 64, 48).tobytes()

    assert replies("a") == replies("c")


def test_public_files_load_or_are_refused(public_data):
    expected = json.loads((public_data / "expected.json").read_text())
    for path in (public_data / "pomdp").iterdir():
        if path.stem == "floatreset":
            with pytest.raises(BadInput, match="line 41: 'OO'"):
                load_scene(path)
            continue
        pomdp, facts = parse(load_scene(path).model).pomdp, expected[f"pomdp/{path.name}"]
        for key in ("states", "actions", "observations", "discount"):
            assert getattr(pomdp, key) == facts[key]
        first_step = pomdp.starts[-1] @ pomdp.fully_observed().rewards
        sign = -1 if facts["values"] == "cost" else 1
        assert sign * first_step.max() == pytest.approx(facts["exact_value_horizon_1_2_3"][0])
