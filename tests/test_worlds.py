"""What every bundled scene promises."""

from contextlib import closing

import numpy as np
import pytest
from scipy import stats

from robosim.testing import check_scene
from robosim.world.loader import catalogue, load_scene
from robosim.world.streams import Streams, first_position
from robosim.world.world import build_world


def trajectory(world, seed, between=lambda: None):
    rng, replies = np.random.default_rng(1), [world.reset(seed)]
    for _ in range(40):
        draws = rng.random((world.spec.copies, world.spec.actions))
        draws[:, 0] += 0.3  # a rover that mostly drives forward soon hits something
        between()
        replies.append(world.step((draws + replies[-1].get("allowed", 0) * 2).argmax(axis=1)))
    return replies


def as_bytes(replies):
    arrays = (it for reply in replies for it in reply.values() if isinstance(it, np.ndarray))
    return b"".join(array.tobytes() for array in arrays)


@pytest.mark.parametrize("name", catalogue())
def test_contract(name):
    check_scene(name)


@pytest.mark.parametrize("name", ["arena", "cartpole", "maze", "tic-tac-toe"])
def test_a_served_world_plays_as_it_does_in_this_process(client, name):
    with closing(build_world(load_scene(name), 3)) as here:
        there = trajectory(client.open(name, 3), seed=5)

        assert as_bytes(trajectory(here, seed=5)) == as_bytes(there)


def test_a_world_with_many_collisions_behind_it_repeats_a_fresh_one(client):
    scene = load_scene("arena", {"robot": {"wheel_noise": 0.05}, "lidar": {"noise": 0.01}})
    fresh, used, neighbour = (client.open(scene, 18) for _ in range(3))
    used.reset(1)
    neighbour.reset(2)
    collisions = sum(used.step([0] * 18)["terminated"].sum() for _ in range(60))

    expected = trajectory(fresh, 7)
    again = trajectory(used, 7, between=lambda: neighbour.step([0] * 18))

    assert collisions > 50 and sum(it["terminated"].sum() for it in expected[1:]) > 3
    assert as_bytes(again) == as_bytes(expected)


def test_an_episode_depends_on_its_number_and_not_on_its_copy(client):
    four, one = client.open("cartpole", 4), client.open("cartpole", 1)

    assert (four.reset(3)["observation"][2] == one.reset(3, first=2)["observation"][0]).all()


def test_streams_are_uniform_normal_and_unrelated():
    streams = Streams(200)
    streams.positions[:] = [first_position(0, episode) for episode in range(200)]
    uniform = streams.uniform(100)

    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(streams.normal(50).ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(uniform[:-1].ravel(), uniform[1:].ravel())[0, 1]) < 0.02
    assert len(np.unique(uniform)) == uniform.size
