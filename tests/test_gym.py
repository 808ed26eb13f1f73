"""Our scenes as Gymnasium environments."""

import gc
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import robosim.gym
from robosim.errors import BadInput
from robosim.world.loader import catalogue

IDS = [name for name in gymnasium.registry if name.startswith("robosim/")]

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def play(env, steps):
    env.action_space.seed(0)
    yield env.reset(seed=1)
    for _ in range(steps):
        yield (result := env.step(env.action_space.sample()))
        if result[2] is True or result[3] is True:
            yield env.reset()
    yield env.render()


def test_with_no_address_there_is_no_service():
    script = """
import gymnasium, psutil, robosim
with gymnasium.make("robosim/Cliff-v0") as env:
    assert env.reset()[0] == 36 and env.step(0)[0] == 24
    assert not psutil.Process().children()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("CartPole-v0", {"continuous": True}),
        ("SwingUp-v0", {"train": True, "settings": {"engine": "equations", "delay": 2}}),
        ("TicTacToe-v0", {}),
        ("Tiger-v0", {}),
        pytest.param("Cliff-v0", {"render_mode": "rgb_array"}, marks=pytest.mark.slow),
        pytest.param("Arena-v2", {}, marks=pytest.mark.slow),
    ],
)
def test_episodes_in_this_process_are_those_on_a_service(address, name, options):
    vector = partial(gymnasium.make_vec, num_envs=2)
    cut_short = partial(vector, autoreset_mode="NextStep", max_episode_steps=1)

    for make in (gymnasium.make, vector, cut_short):
        here, there = (make(f"robosim/{name}", address=at, **options) for at in (None, address))
        with closing(here), closing(there):
            assert data_equivalence(list(play(here, 25)), list(play(there, 25)), exact=True)


@pytest.mark.parametrize("served", [False, True])
def test_bad_input_is_refused_wherever_the_world_is(address, served):
    where = {"address": address if served else None}
    with pytest.raises(BadInput, match="did you mean 'cliff'"):
        robosim.gym.SceneEnv("clif", **where)
    for copies in (0, 10**7):
        with pytest.raises(BadInput, match="copies"):
            robosim.gym.SceneVectorEnv("cliff", copies, **where)
    with robosim.gym.SceneEnv("cliff", **where) as env:
        with pytest.raises(BadInput, match="reset"):
            env.step(0)
        env.reset()
        for action in (4, -1, 0.5, np.nan, True, [0, 1], "up"):
            with pytest.raises(BadInput):
                env.step(action)
        assert env.step(0)[0] == 24


def test_an_environment_that_is_dropped_frees_its_engine():
    env = robosim.gym.SceneEnv("cartpole")
    engine = env.bridge.world.host.world.physics.engine
    del env
    gc.collect()
    with pytest.raises(RuntimeError, match="closed"):
        engine.stepSimulation()


@pytest.mark.slow
def test_a_world_with_a_clock_needs_no_address():
    with gymnasium.make("robosim/CartPole-v0", realtime=True) as env:
        env.reset(seed=0)
        env.step(0)
        time.sleep(0.2)
        assert env.step(1)[4]["missed"] > 0


def test_every_scene_is_registered():
    ours = {name for name in catalogue() if ":" not in name}  # a test may have named a gym: one
    assert {gymnasium.spec(name).kwargs["scene"] for name in IDS} >= ours
    assert {"robosim/CartPole-v0", "robosim/Arena-v0", "robosim/Grid-v0"} <= set(IDS)


@pytest.mark.parametrize("name", sorted({*IDS} - {"robosim/Crowd-v0"}))  # it has no single one
def test_check_env(name):
    with gymnasium.make(name) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize("name", ["robosim/CartPole-v0", "robosim/Arena-v2"])
def test_check_env_with_table_states_and_commands(address, name):
    with gymnasium.make(name, address=address, observation="state", continuous=True) as env:
        assert isinstance(env.observation_space, spaces.Discrete)
        check_env(env.unwrapped, skip_render_check=True)


def test_an_episode_follows_gymnasiums_own_cart_pole_to_its_last_observation(address):
    theirs = gymnasium.make("CartPole-v1").unwrapped
    theirs.kinematics_integrator = "semi-implicit"
    theirs.reset()
    with gymnasium.make("robosim/CartPole-v0", address=address, continuous=True) as env:
        theirs.state, terminated = env.reset(seed=0)[0].astype(float), False
        while not terminated:
            observation, reward, terminated, _, info = env.step(np.ones(1, np.float32))
            expected, *rest = theirs.step(1)
            assert [reward, terminated] == rest[:2]
            np.testing.assert_allclose(observation, expected, atol=1e-5)
        assert info["outcome"] == "fall" and not info["is_success"]
        assert np.abs(env.reset()[0]).max() <= 0.05


def test_a_seeded_reset_then_unseeded_ones_repeat(address):
    def starts():
        seen = [env.reset(seed=3)[0], env.reset()[0]]
        while not env.step(0)[2]:
            pass
        return np.array([*seen, env.reset()[0], env.reset()[0]])

    with gymnasium.make("robosim/CartPole-v0", address=address) as env:
        np.testing.assert_array_equal(first := starts(), starts())
    assert len(np.unique(first, axis=0)) == 4


def test_the_vector_environment_restarts_in_the_same_step(address):
    envs = gymnasium.make_vec("robosim/CartPole-v0", 5, address=address, render_mode="rgb_array")
    assert isinstance(envs, robosim.gym.SceneVectorEnv)
    envs, lengths, endings = RecordEpisodeStatistics(envs), np.zeros(5), 0
    envs.reset(seed=0)
    for _ in range(30):
        observation, _, terminated, _, info = envs.step(np.ones(5, int))
        assert observation in envs.observation_space
        lengths += 1
        for copy in terminated.nonzero()[0]:
            assert abs(observation[copy, 2]) <= 0.05 and abs(info["final_obs"][copy][2]) > 0.2
            assert info["final_info"]["outcome"][copy] == "fall"
            assert info["episode"]["l"][copy] == lengths[copy]
            lengths[copy], endings = 0, endings + 1
    assert endings >= 10
    assert [frame.shape for frame in envs.render()] == [(360, 480, 3)] * 5
    envs.close()


def test_an_illegal_move_becomes_the_first_legal_one(address):
    with gymnasium.make("robosim/TicTacToe-v0", address=address, observation="floats") as env:
        env.reset(seed=0)
        mask = env.step(4)[4]["action_mask"]
        assert not mask[4]
        assert env.step(4)[0][mask.argmax()] == 1
        with pytest.raises(BadInput, match="between 0 and 8"):
            env.step(9)


def test_a_scene_file_with_settings(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "cliff"')
    with robosim.gym.SceneEnv(tmp_path / "mine.toml", settings={"step_limit": 2}) as env:
        env.reset()
        assert [env.step(0)[3] for _ in range(2)] == [False, True]
    with pytest.raises(BadInput, match="only numbered actions"):
        robosim.gym.SceneEnv("cliff", continuous=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"engine": "equations", "lidar.beams": 24},
        {"engine": "equations", "lidar.beams": np.int64(24), "lidar": {"range": 2.0}},
        ["engine=equations", "lidar.beams=24"],
    ],
)
def test_settings_are_the_keys_of_set(address, settings):
    usual = gymnasium.make("robosim/Arena-v2", address=address, settings={"engine": "equations"})
    single = gymnasium.make("robosim/Arena-v2", address=address, settings=settings)
    vector = gymnasium.make_vec("robosim/Arena-v2", 2, address=address, settings=settings)

    width = usual.observation_space.shape[0] - 16 + 24
    assert single.reset()[0].shape == (width,) and vector.reset()[0].shape == (2, width)
    for environment in (usual, single, vector):
        environment.close()
