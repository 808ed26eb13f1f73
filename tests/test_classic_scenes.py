"""The bandit, the chain and tic-tac-toe, against their definitions and published values."""

import numpy as np
import pytest

from robosim.errors import BadInput
from robosim.kinds import tic_tac_toe
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.world.loader import load_scene
from robosim.world.world import build_world


def world_of(scene, copies=1, **keys):
    return build_world(load_scene(scene, keys), copies)


def random_moves(rng, allowed):
    return (rng.uniform(1, 2, allowed.shape) * allowed).argmax(axis=1)


def first_outcomes(world, choose):
    """Play one game in every copy, and return the share of each outcome."""
    reply, outcomes = world.reset(0), np.zeros(world.copies, int)
    while not outcomes.all():
        reply = world.step(choose(reply))
        outcomes = np.where(outcomes, outcomes, reply["outcome"])
    return {name: np.mean(outcomes == number) for number, name in enumerate(world.spec.outcomes)}


def test_each_bandit_has_its_own_normal_arms_and_unit_noise():
    world = world_of("bandit", 4000)
    world.reset(0)
    assert world.means.max(axis=1).mean() == pytest.approx(1.5388, abs=0.03)
    reply = world.step(np.full(4000, 3))
    assert (reply["reward"] - world.means[:, 3]).std() == pytest.approx(1, abs=0.04)
    assert (reply["measures"]["best_arm"] == (world.means.argmax(axis=1) == 3)).all()


def test_drifting_arms_spread_with_the_root_of_time():
    world = world_of("bandit", 500, spread=0.0, drift=0.1)
    world.reset(0)
    for _ in range(25):
        world.step(np.zeros(500, int))
    assert world.means.std() == pytest.approx(0.5, abs=0.02)


def test_the_random_walks_values_rise_evenly():
    model = Model.from_message(world_of("random-walk").model())
    values = dynamic.policy_values(model, np.full((19, 2), 0.5))
    assert values == pytest.approx(np.arange(-9, 10) / 10)


def test_a_slippery_chain_ends_as_the_gamblers_ruin_says():
    world = world_of("random-walk", 4000, states=3, slip=0.25)
    wins = 1 / (1 + (1 / 3) ** 2)
    assert first_outcomes(world, lambda _: np.ones(4000, int))["goal"] == pytest.approx(wins, 0.02)
    model = Model.from_message(world.model())
    assert dynamic.value_iteration(model).values[1] == pytest.approx(2 * wins - 1)


def test_tic_tac_toe_has_its_known_positions_and_games():
    assert tic_tac_toe.count_positions() == 5478
    games = tic_tac_toe.every_game(np.zeros(tic_tac_toe.LEGAL.shape), first=True)
    assert games == {"wins": 131_184, "draws": 46_080, "losses": 77_904}  # 255,168 in all


@pytest.mark.parametrize(
    ("keys", "win", "loss"),
    [
        ({"opponent": "self"}, 0.5849, 0.2881),
        ({"opponent": "random", "side": "x"}, 0.5849, 0.2881),
        ({"opponent": "random", "side": "o"}, 0.2881, 0.5849),
    ],
)
def test_random_games_end_as_published(keys, win, loss):
    world, rng = world_of("tic-tac-toe", 4096, **keys), np.random.default_rng(0)
    shares = first_outcomes(world, lambda reply: random_moves(rng, reply["allowed"]))
    assert (shares["win"], shares["loss"]) == pytest.approx((win, loss), abs=0.025)


def test_the_model_of_random_play_gives_the_published_odds():
    model = Model.from_message(world_of("tic-tac-toe", opponent="random", side="x").model())
    values = dynamic.policy_values(model, np.full(model.rewards.shape, 1 / 9))
    assert dynamic.start_value(model, values) == pytest.approx(0.584921 - 0.288095, abs=1e-5)


def test_the_perfect_opponent_can_be_held_but_not_beaten():
    world, rng = world_of("tic-tac-toe", 2000), np.random.default_rng(0)
    assert first_outcomes(world, lambda reply: random_moves(rng, reply["allowed"]))["win"] == 0
    model = Model.from_message(world.model())
    solution = dynamic.value_iteration(model)
    assert dynamic.start_value(model, solution.values) == pytest.approx(0, abs=1e-9)
    assert first_outcomes(world, lambda reply: solution.policy[reply["state"]])["draw"] == 1


def test_an_illegal_move_is_refused_and_changes_nothing(client):
    scene = load_scene("tic-tac-toe", {"opponent": "random", "side": "x"})
    with client.open(scene, 2) as troubled, client.open(scene, 2) as calm:
        for world in (troubled, calm):
            world.reset(3)
            moves = world.step([4, 4])["allowed"].argmax(axis=1)
        with pytest.raises(BadInput, match=r"square 4 \(centre\) is taken in copy 1"):
            troubled.step([moves[0], 4])
        after, expected = troubled.step(moves), calm.step(moves)
    assert all((after[key] == expected[key]).all() for key in ("state", "length", "reward"))
