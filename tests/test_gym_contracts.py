"""Gymnasium's finer contracts. The reference is its own vector of our single environments."""

import copy
import pickle
import re
import subprocess
import sys
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from driving import ROOT
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

import robosim.gym
from robosim.errors import BadInput

assert_close = partial(np.testing.assert_allclose, atol=1e-6)  # rovers round by their storey


def both_vectors(name, mode, **options):
    ours = gymnasium.make_vec(name, 3, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **options)
    return closing(ours), closing(theirs)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("name", "limit"),
    [("CartPole", None), ("CartPole", 14), ("TicTacToe", None), ("Tiger", 1), ("Arena", 9)],
)
@pytest.mark.slow
def test_a_vector_plays_as_so_many_single_environments(address, mode, name, limit):
    pair = both_vectors(f"robosim/{name}-v0", mode, address=address, max_episode_steps=limit)
    with pair[0] as ours, pair[1] as theirs:
        assert ours.metadata["autoreset_mode"] == mode
        assert data_equivalence(ours.reset(seed=[5, 9, 5]), theirs.reset(seed=[5, 9, 5]))
        ours.action_space.seed(0)
        endings = 0
        for step in range(60):
            actions = ours.action_space.sample()
            got, expected = ours.step(actions), theirs.step(actions)
            assert_close(np.column_stack(got[:4]), np.column_stack(expected[:4]))
            np.testing.assert_array_equal(got[4]["state"], expected[4]["state"])
            if not limit:  # Gymnasium's wrapper cuts an episode short without naming an outcome
                assert data_equivalence(got[4], expected[4])
            ended = got[2] | got[3]
            endings += ended.sum()
            for index in ended.nonzero()[0] if mode == AutoresetMode.SAME_STEP else ():
                assert_close(got[4]["final_obs"][index], expected[4]["final_obs"][index])
            np.testing.assert_array_equal(ours.action_masks(), theirs.call("action_masks"))
            if mode == AutoresetMode.DISABLED and (ended.any() or step == 3):
                mask, seed = ended | [step == 3, False, False], 7 if step % 2 else None
                starts = [
                    envs.reset(seed=seed, options={"reset_mask": mask}) for envs in (ours, theirs)
                ]
                assert_close(starts[0][0], starts[1][0])
        assert endings >= 4


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_vector_wrappers(address, mode):
    envs = gymnasium.make_vec("robosim/CartPole-v0", 3, address=address, autoreset_mode=mode)
    if mode == "NextStep":
        envs = wrappers.FlattenObservation(wrappers.NormalizeObservation(envs))
    envs = wrappers.DictInfoToList(
        wrappers.ClipReward(wrappers.RecordEpisodeStatistics(envs), 0, 1)
    )
    with closing(envs):
        envs.reset(seed=0)
        infos = [info for _ in range(30) for info in envs.step(np.ones(3, int))[4]]
    ends = [it for it in infos if "episode" in it]
    assert len(ends) >= 6
    assert all(it.get("final_info", it)["outcome"] == "fall" for it in ends)
    assert all(7 <= it["episode"]["l"] == it["episode"]["r"] <= 10 for it in ends)


def test_misuse_of_a_vector_is_refused(address):
    for keys in ({"autoreset_mode": "never"}, {"max_episode_steps": 501}):
        with pytest.raises(BadInput, match=next(iter(keys))):
            gymnasium.make_vec("robosim/CartPole-v0", 2, address=address, **keys)
    keys = {"autoreset_mode": "DISABLED", "max_episode_steps": 1}
    with closing(gymnasium.make_vec("robosim/Cliff-v0", 2, address=address, **keys)) as envs:
        with pytest.raises(BadInput, match="every copy"):
            envs.reset(options={"reset_mask": np.array([True, False])})
        with pytest.raises(BadInput, match="list of 2"):
            envs.reset(seed=[1, 2, 3])
        envs.reset()
        envs.step([0, 0])
        with pytest.raises(BadInput, match="has ended"):
            envs.step([0, 0])


def test_the_last_picture_shows_where_the_episode_ended(address):
    """The same two steps, in an episode that goes on, give the right picture."""
    keys = {"address": address, "render_mode": "rgb_array"}
    with gymnasium.make("robosim/Cliff-v0", **keys) as env:
        env.reset()
        start = env.render()
        env.step(0), env.step(0)
        end = env.render()
    assert (start != end).any()
    short = {"settings": {"step_limit": 2}}
    with gymnasium.make("robosim/Cliff-v0", **keys, **short) as env:
        env.reset()
        env.step(0), env.step(0)
        assert (env.render() == end).all()
        env.reset()
        assert (env.render() == start).all()
    for more in (short, {"max_episode_steps": 2}, short | {"autoreset_mode": "NEXT_STEP"}):
        with closing(gymnasium.make_vec("robosim/Cliff-v0", 2, **keys, **more)) as envs:
            envs.reset()
            envs.step([0, 3]), envs.step([0, 3])
            assert (envs.render()[0] == end).all() and (envs.render()[1] != end).any()
            envs.step([3, 3])
            assert (envs.render()[0] == envs.render()[1]).all()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
@pytest.mark.parametrize("name", ["CartPole", "TicTacToe", "Crossing"])
@pytest.mark.slow
def test_a_copy_goes_on_from_the_same_point_by_itself(address, clone, name):
    single = gymnasium.make(f"robosim/{name}-v0", address=address)
    vector = gymnasium.make_vec(f"robosim/{name}-v0", 3, address=address, autoreset_mode="NextStep")

    def play(env, actions):
        for action in actions:
            yield (result := env.step(action))
            if result[2] is True or result[3] is True:
                yield env.reset()

    for env in (single, vector):
        clone(env).close()
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(90)]
        env.reset(seed=1)
        list(play(env, actions[:50]))
        with closing(env), closing(clone(env)) as twin:
            assert data_equivalence(list(play(twin, actions[50:])), list(play(env, actions[50:])))


def test_a_column_of_actions_and_a_world_in_this_process_can_be_copied():
    with closing(robosim.gym.SceneVectorEnv("cliff", 2)) as envs:
        envs.reset()
        envs.step([[0], [3]])
        twin = pickle.loads(pickle.dumps(envs))
    with closing(twin):
        assert twin.step([0, 0])[0].tolist() == [12, 24]


@pytest.mark.parametrize("first", ["", "import robosim"])
def test_an_id_may_name_our_package(address, first):
    script = f"""{first}
import sys
assert not {{"gymnasium", "numpy", "robosim.worlds"}} & set(sys.modules)
import gymnasium
with gymnasium.make("robosim:robosim/Cliff-v0", address="{address}") as env:
    assert env.reset()[0] == 36
"""
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script], check=True)


def test_the_manuals_scripts_run(address):
    page = (ROOT / "docs" / "gymnasium.md").read_text("utf-8")
    (script,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(script.replace("tcp://127.0.0.1:5555", address), names := {})
    assert len(names["reward"]) == 8
