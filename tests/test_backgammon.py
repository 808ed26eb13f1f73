"""Backgammon's rules, the afterstates that games offer, td-gammon, and playing against a run."""

import io
import re
import threading

import numpy as np
import pytest
from driving import here, train
from hypothesis import given
from hypothesis import strategies as st
from robosim_controllers.td_gammon import INPUTS, Network, learn_from_game, logits_of

import robosim
from robosim.errors import BadInput
from robosim.kinds.backgammon import game, rules
from robosim.kinds.backgammon.looks import foot_of
from robosim.kinds.backgammon.rules import BAR, OFF, START, THEIR_BAR, THEIR_OFF
from robosim.runs.game import Game, open_game, points_in_match
from robosim.spec import Afterstates
from robosim.world.loader import load_scene
from robosim.world.world import build_world

needs_gnubg = pytest.mark.skipif(not game.find_gnubg(), reason="gnubg is not installed")


def board_of(counts):
    """The checkers that are not placed have been borne off."""
    board = np.zeros(rules.PLACES, np.int8)
    board[[*counts]] = [*counts.values()]
    board[[OFF, THEIR_OFF]] = 15 - board.clip(0).sum(), -15 - board.clip(None, 0).sum()
    return board


def facing(board, high, low):
    return np.append(board, (high, low)).astype(float)


@pytest.mark.parametrize(
    ("counts", "dice", "expected"),
    [
        ({BAR: 1, 8: 2, 19: -2, 20: -2}, (6, 5), {"no move"}),
        ({BAR: 2, 8: 2, 19: -2, 22: -1}, (6, 3), {"bar/22*"}),
        ({24: 1, 13: -2}, (6, 5), {"24/18"}),  # either die, but not both, so the higher
        ({24: 1, 18: -1}, (6, 5), {"24/18*/13", "24/13"}),
        ({4: 1, 2: 1, 24: -1}, (6, 5), {"4/off 2/off"}),
        ({7: 1, 2: 1, 1: -2, 6: -2}, (6, 2), {"7/off"}),
        ({13: 3, 1: -2}, (6, 6), {"13/7(3)"}),
    ],
)
def test_positions_worked_out_on_paper(counts, dice, expected):
    assert set(game.moves(facing(board_of(counts), *dice)).values()) == expected


@pytest.mark.parametrize(
    ("theirs", "points"), [({20: -14}, 1), ({7: -15}, 2), ({6: -15}, 3), ({THEIR_BAR: -15}, 3)]
)
def test_a_win_a_gammon_and_a_backgammon(theirs, points):
    moves = rules.afterstates_of(board_of({1: 1} | theirs)[None], np.int8([[2, 1]]))

    assert moves.rewards.tolist() == [points]


@pytest.mark.slow
def test_the_legal_moves_are_openspiels():
    pytest.importorskip("pyspiel")
    from open_spiel_moves import compare

    counts = compare(5000)

    assert counts["differing"] == counts["scored otherwise"] == 0
    assert min(counts[case] for case in ("on the bar", "doubles", "bearing off", "no move")) > 200


@pytest.mark.parametrize("opponent", ["self", "rule", "random"])
def test_no_checker_is_lost_and_each_outcome_names_its_points(opponent):
    world = build_world(load_scene("backgammon", {"opponent": opponent}), 16)
    rng, names, ended = np.random.default_rng(0), world.spec.outcomes[5:], 0
    reply, points = world.reset(0), dict(zip(names, (1, 2, 3, -1, -2, -3), strict=True))
    for _ in range(150):
        reply = world.step(rng.integers(reply["allowed"].sum(axis=1)))
        boards = reply["final_observation"][:, : rules.PLACES]
        assert {*boards.clip(0).sum(axis=1), *(-boards).clip(0).sum(axis=1)} == {15}
        for copy in np.flatnonzero(reply["terminated"]):
            assert points[world.spec.outcomes[reply["outcome"][copy]]] == reply["score"][copy]
            ended += 1
    assert ended > 10


def test_the_dice_are_fair():
    world = build_world(load_scene("backgammon", {"opponent": "self"}), 3600)
    world.reset(0)
    dice = world.step(np.zeros(3600, int))["observation"][:, -2:]
    rolls, counts = np.unique(dice, axis=0, return_counts=True)

    expected = np.where(rolls[:, 0] == rolls[:, 1], 100, 200)
    assert len(rolls) == 21 and ((counts - expected) ** 2 / expected).sum() < 45  # χ² at 0.1%


def test_an_illegal_move_is_refused_and_changes_nothing(client):
    world, twin = client.open("backgammon", 2), client.open("backgammon", 2)
    count = world.reset(3)["allowed"][1].sum()
    twin.reset(3)

    with pytest.raises(
        BadInput, match=f"no move {count} in copy 1, .* only moves 0 to {count - 1}"
    ):
        world.step([0, count])
    assert np.array_equal(world.step([0, 0])["observation"], twin.step([0, 0])["observation"])


@pytest.mark.parametrize("name", ["backgammon", "tic-tac-toe"])
def test_afterstates_are_where_the_allowed_actions_lead(client, name):
    world, masked = (client.open(name, 4, settings={"opponent": "self"}) for _ in range(2))
    reply, plain, rng = world.reset(1, afterstates=True), masked.reset(1), np.random.default_rng(0)
    turned = rules.turned if name == "backgammon" else lambda boards: -boards % 3
    for _ in range(120):
        moves = Afterstates(**reply["afterstates"])
        assert "allowed" not in reply and "afterstates" not in plain
        assert np.array_equal(moves.actions, plain["allowed"].nonzero()[1])
        rows = moves.starts + rng.integers(moves.counts)
        reply, plain = world.step(moves.actions[rows]), masked.step(moves.actions[rows])
        reached = reply["final_observation"][:, : moves.positions.shape[1]]
        assert np.array_equal(turned(moves.positions[rows]), reached)
        assert np.array_equal(moves.rewards[rows], reply["reward"])


def test_only_a_game_has_afterstates(client):
    with pytest.raises(BadInput, match="cliff is no game"):
        client.open("cliff").reset(afterstates=True)
    with pytest.raises(BadInput, match="needs a game's afterstates"):
        train(client, "cliff", "td-gammon", steps=64)


def test_every_move_is_understood_as_it_is_written():
    world, rng = (
        build_world(load_scene("backgammon", {"opponent": "self"})),
        np.random.default_rng(0),
    )
    reply = world.reset(0)
    for _ in range(120):
        names = game.moves(observation := reply["observation"][0])
        for action in [*names][: 10 * (len(names) > 1)]:
            assert game.understood(observation, names[action]) == action
        reply = world.step(rng.integers(len(names), size=1))


@pytest.mark.parametrize("text", ["13/7 8/7", "8-7, 13-7", " 8/7   13/7* "])
def test_a_move_may_be_typed_in_several_ways(text):
    opening = facing(START, 6, 1)

    assert game.moves(opening)[game.understood(opening, text)] == "13/7 8/7"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("13/7", "not a legal move for 6-1. You must use the numbers rolled"),
        ("13/12 13/7", "holds point 12"),
        ("bar/24 13/7", "no checker to move from bar"),
        ("thirteen", "Write a move as"),
    ],
)
def test_a_wrong_move_is_told_why(text, cause):
    with pytest.raises(BadInput, match=cause):
        game.understood(facing(START, 6, 1), text)


@given(st.text("0123456789/-*(), \tbarof", max_size=20) | st.text(max_size=8))
def test_any_text_is_a_move_or_is_refused(text):
    try:
        assert game.understood(facing(START, 6, 1), text) in game.moves(facing(START, 6, 1))
    except BadInput as error:
        assert str(error)


@pytest.mark.slow
@pytest.mark.parametrize("lambda_", [0.0, 0.7])
def test_the_update_is_tesauros_sum_over_traces(lambda_):
    """With a small α, Δw is α Σₜ (Yₜ₊₁ − Yₜ) Σₖ λᵗ⁻ᵏ ∇Yₖ. Gradients are by finite differences."""
    rng, alpha = np.random.default_rng(0), 1e-4
    positions = rng.integers(-5, 6, (4, 3)).astype(np.int8)
    start = [rng.normal(0, 0.3, shape) for shape in ((24, 5), 5, (4, 5), 4)]
    net = Network(*(weights.astype(np.float32) for weights in start))

    def logits(w, b, v, c):
        return np.maximum(INPUTS[positions].reshape(4, -1) @ w + b, 0) @ v.T + c

    def for_last_mover(outputs):
        return np.array([np.roll(row, 2 * (3 - t)) for t, row in enumerate(outputs)])

    assert np.allclose(logits_of(net, positions), logits(*start), atol=1e-5)
    y = np.vstack([for_last_mover(1 / (1 + np.exp(-logits(*start)))), (1, 0, 0, 0)])
    fading = np.tril(lambda_ ** np.subtract.outer(range(4), range(4)).clip(0))
    learn_from_game(net, positions, 1.0, alpha, lambda_, True)
    for weights, learned in zip(start, net, strict=True):
        for index in np.ndindex(weights.shape):
            before = logits(*start)
            weights[index] += 1e-6
            traces = fading @ for_last_mover((logits(*start) - before) / 1e-6)
            weights[index] -= 1e-6
            change = (learned[index] - weights[index]) / alpha
            assert change == pytest.approx((np.diff(y, axis=0) * traces).sum(), abs=0.004)


@pytest.fixture(scope="module")
def run(address, tmp_path_factory):
    out = tmp_path_factory.mktemp("backgammon") / "run"
    return robosim.train("backgammon", steps=1_000_000, out=out, connect=address)


@pytest.mark.slow
def test_self_play_soon_beats_the_hand_rule_which_beats_chance(run):
    result = here("play", run.folder, "--against", "rule", "--games", 600)

    assert result["games"] == sum(result["games_by_points"].values()) == 600
    assert result["win_rate"] > 0.55 and result["points_per_game"] > 0.15
    assert run.evaluate(600).mean_return == pytest.approx(result["points_per_game"], abs=0.3)
    assert run.evaluate(100, controller="random").success_rate < 0.1


@pytest.mark.slow
def test_td_gammon_learns_tic_tac_toe_too(address, tmp_path):
    run = robosim.train("tic-tac-toe", "td-gammon", out=tmp_path, connect=address)

    assert run.evaluate(500).success_rate > 0.85  # of games drawn with a perfect player


@needs_gnubg
@pytest.mark.slow
def test_gnubg_plays_the_books_openings_and_routs_the_hand_rule(client):
    books = {(3, 1): "8/5 6/5", (4, 2): "8/4 6/4", (6, 1): "13/7 8/7", (6, 5): "24/13"}
    openings = np.array([facing(START, *dice) for dice in books])
    with game.gnubg() as gnubg, client.open("backgammon", 60, settings=game.SELF_PLAY) as world:
        chosen = [game.moves(row)[n] for row, n in zip(openings, gnubg(openings), strict=True)]
        points = points_in_match(world, lambda reply: game.by_rule(reply["observation"]), gnubg, 60)

    assert chosen == [*books.values()]
    assert points.mean() < -0.4


@pytest.mark.slow
def test_a_person_who_takes_every_hint_plays_to_the_end(run, monkeypatch, capsys):
    said, typed = [], iter(["nonsense"])

    class Person(io.StringIO):
        def readline(self):
            said.append(capsys.readouterr().err)
            hint = re.match(r"  (.*?) +[+-]\d", said[-1])
            return next(typed, hint[1] if hint else "?") + "\n"

    monkeypatch.setattr("sys.stdin", Person())

    assert here("play", run.folder, "--side", "black", "--seed", 1)["result"] in ("win", "loss")
    assert said[0].startswith("White plays") and "Write a move as" in said[1]
    assert "The run values that at" in said[3] and "prefers" not in "".join(said)


@pytest.mark.slow
def test_a_move_is_made_on_the_page_from_the_list_and_by_clicks(run, client, browse):
    from robosim.views.live.game_page import GamePage
    from robosim.views.live.page import open_page

    with open_game(client, run.stored, side="white") as world, open_page(0) as page:
        playing = Game(run.stored, world, "White", seed=0)
        board, first = GamePage(page, playing), playing.moves[0]
        play = rules.legal_plays(START, playing.look["dice"])[0]
        for x, edge in map(foot_of, np.ravel(rules.steps_of(play))):
            board._click(lambda _, spot=(x, 3.0 * edge): spot)
        done = threading.Event()
        ticking = threading.Thread(target=lambda: [board.tick() for _ in iter(done.is_set, True)])
        ticking.start()
        try:
            tab = browse(page.url)
            tab.sees(f"White plays {first} with")
            tab.get_by_label("Show hints").dispatch_event("click")
            tab.sees("The points that it expects for you")
            second = playing.moves[0]
            tab.press("Play it")
            tab.become_a_phone()
            tab.sees(f"White plays {second} with")
            assert tab.cut_off == []
        finally:
            done.set()
            ticking.join()
