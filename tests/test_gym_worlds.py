"""Environments as people write them: masks, odd spaces, faulty numbers and partial models."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from robosim.errors import BadInput
from robosim.gym import SceneEnv
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.world.loader import load_scene
from robosim.world.world import build_world


class Line(gymnasium.Env):
    """Three places in a row. Its model says that the last move pays 1."""

    def __init__(self, first=0, back=0, slip=0.0, prize=1.0, wage=0.0, spoil=None):
        self.observation_space = spaces.Discrete(3, start=first)
        self.action_space = spaces.Discrete(2, start=back)
        self.first, self.back, self.slip = first, back, slip
        self.prize, self.wage, self.spoil = prize, wage, spoil
        self.initial_state_distrib = [1, 0, 0]
        self.P = {
            first + at: {back: [(1, first, wage, False)], back + 1: [self.onward(at)]}
            for at in range(3)
        }

    def onward(self, at):
        return 1, self.first + min(at + 1, 2), self.prize if at else self.wage, at > 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.first
        return self.at, {}

    def step(self, action):
        action = self.back if self.np_random.random() < self.slip else action
        _, self.at, reward, ends = self.P[self.at][action][0]
        return self.at if self.spoil is None else self.spoil, reward, ends, False, {}


class Errand(gymnasium.Env):
    observation_space = spaces.Dict(
        direction=spaces.Discrete(4),
        image=spaces.Box(0, 255, (64, 64, 3), np.uint8),
        mission=spaces.Text(20),
        place=spaces.Box(-np.inf, np.inf, (2,)),
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return {"direction": 2, "image": None, "mission": "go", "place": [0.5, -0.5]}, {}

    def step(self, action):
        return self.reset()[0] | {"place": [0.5, np.inf if action else 0]}, 0, False, False, {}


class Unpublished(Line):
    def __init__(self, **options):
        self.line = Line(**options)
        self.observation_space, self.action_space = spaces.Discrete(3), spaces.Discrete(2)
        self.reset, self.step = self.line.reset, self.line.step


@pytest.fixture(autouse=True, scope="module")
def registered():
    for kind in (Line, Errand, Unpublished):
        gymnasium.register(f"{kind.__name__}-v0", kind)


def world_of(name, copies=1, **keys):
    return closing(build_world(load_scene(f"gym:{name}", keys), copies))


def optimum(world):
    model = Model.from_message(world.model())
    return dynamic.start_value(model, dynamic.value_iteration(model).values)


def test_taxis_mask_is_what_is_allowed():
    taxi, rng = gymnasium.make("Taxi-v4").unwrapped, np.random.default_rng(0)
    with world_of("Taxi-v4", 4, step_limit=7) as world:
        replies = [world.reset(0), *(world.step(rng.integers(6, size=4)) for _ in range(20))]
        assert optimum(world) == pytest.approx(6.3275, abs=1e-4)
    for reply, when in [(replies[0], ""), *((it, w) for it in replies[1:] for w in ("", "final_"))]:
        expected = [taxi.action_mask(state) for state in reply[f"{when}state"]]
        np.testing.assert_array_equal(reply[f"{when}allowed"], expected)


@pytest.mark.parametrize("served", [False, True])
def test_taxis_mask_is_only_advice(address, served):
    with SceneEnv("gym:Taxi-v4", address=address if served else None) as env:
        assert not env.reset(seed=0)[1]["action_mask"][5]
        assert env.step(5)[1] == -10


@pytest.mark.parametrize(("first", "back"), [(0, 0), (5, 0), (0, -1), (-1, 3)])
def test_spaces_may_count_from_any_number(first, back):
    with world_of("Line-v0", options={"first": first, "back": back}, discount=0.5) as world:
        assert optimum(world) == pytest.approx(0.5)
        assert world.reset(0)["state"] == [0] and world.step(np.array([1]))["state"] == [1]


@pytest.mark.parametrize(
    ("name", "options"),
    [("Taxi-v4", {"fickle_passenger": True}), ("Line-v0", {"slip": 0.05})],
)
def test_a_model_that_play_contradicts_is_refused(name, options):
    with world_of(name, options=options) as world, pytest.raises(BadInput, match="not how it"):
        world.model()


def test_a_model_with_the_wrong_chances_is_refused():
    with world_of("FrozenLake-v1") as world:
        table = world.environments[0].unwrapped.P
        table[0][1] = [(p, *it[1:]) for p, it in zip((0.8, 0.1, 0.1), table[0][1], strict=True)]
        with pytest.raises(BadInput, match="action 1 in state 0"):
            world.model()


def test_parts_that_no_table_holds_are_left_out_and_keys_name_the_rest():
    for names in (("direction", "place1"), ("x0", "x2")):
        axes = [{"feature": names[0]}, {"feature": names[1], "edges": [0]}]
        with world_of("Errand-v0", abstraction={"axes": axes}) as world:
            reply = world.reset(0)
        assert reply["observation"].tolist() == [[2, 0.5, -0.5]] and reply["state"] == [4]


@pytest.mark.parametrize(
    ("name", "keys", "successes"),
    [
        ("Pendulum-v1", {"abstraction": {"axes": [{"feature": "x2", "bins": 4}]}}, ()),
        ("FrozenLake8x8-v1", {}, ("goal",)),
        ("Blackjack-v1", {}, ("goal",)),
        ("Unpublished-v0", {}, ("goal",)),
        ("Unpublished-v0", {"options": {"wage": 1}}, ()),  # the ending may well be a fall
        ("Unpublished-v0", {"options": {"wage": -1, "prize": -1}}, ()),
        ("Unpublished-v0", {"options": {"prize": -1}, "ending": "goal"}, ("goal",)),
    ],
)
def test_success_is_counted_only_where_it_is_known(name, keys, successes):
    with world_of(name, **keys) as world:
        assert world.spec.successes == successes


def test_an_ending_of_unknown_worth_is_no_fall():
    with world_of("Line-v0", options={"prize": -1}) as world:
        world.reset(0), world.step(np.array([1]))
        assert world.spec.outcomes[world.step(np.array([1]))["outcome"][0]] == "end"


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("Line-v0", {"options": {"wage": float("nan")}}, "reward of nan"),
        ("Line-v0", {"options": {"spoil": float("nan")}}, "x0 = nan"),
        ("Line-v0", {"options": {"spoil": 3}}, "x0 = 3"),
        ("Errand-v0", {"abstraction": {"axes": [{"feature": "x0"}]}}, "x2 = inf"),
    ],
)
def test_a_number_that_has_no_state_is_an_error(name, keys, cause):
    with world_of(name, **keys) as world, pytest.raises(BadInput, match=cause):
        world.reset(0), world.step(np.array([1]))
