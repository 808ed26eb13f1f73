"""What every bundled scene promises, through a real socket."""

import numpy as np
import pytest
from scipy import stats

from robosim.world.loader import catalogue, load_scene
from robosim.world.streams import Streams

COPIES = 3


def trajectory(world, seed, steps=40, others=0, between=lambda: None):
    """Play random actions. `others` changes those of every copy but the first."""
    first, rest = np.random.default_rng(1), np.random.default_rng([2, others])
    replies = [world.reset(seed)]
    for _ in range(steps):
        actions = world.spec.actions
        draws = np.vstack([first.random(actions), rest.random((world.spec.copies - 1, actions))])
        draws[:, 0] += 0.3  # a rover that mostly drives forward soon hits something
        between()
        replies.append(world.step((draws + replies[-1].get("allowed", 0) * 2).argmax(axis=1)))
    return replies


def as_bytes(replies, copies=slice(None)):
    arrays = [it for reply in replies for it in reply.values() if isinstance(it, np.ndarray)]
    return b"".join(array[copies].tobytes() for array in arrays)


@pytest.mark.parametrize("name", catalogue())
def test_contract(client, name):
    world, other = client.open(name, COPIES), client.open(name, COPIES, train=True)
    spec = world.spec
    replies = trajectory(world, seed=5)

    for reply in replies[1:]:
        going = ~(reply["terminated"] | reply["truncated"])
        assert reply["observation"].shape == (COPIES, sum(it.size for it in spec.observation))
        assert ((reply["state"] >= 0) & (reply["state"] < spec.states)).all()
        assert (reply["state"] == spec.abstraction_named()(reply["observation"])).all()
        assert (reply["observation"][going] == reply["final_observation"][going]).all()
        assert ((reply["outcome"] == 0) == going).all()

    # Neither its own past, nor another world, nor its other copies change what a copy does.
    assert as_bytes(trajectory(world, 5, others=1), 0) == as_bytes(replies, 0)
    trajectory(other, 9, steps=3)
    beside = trajectory(world, 5, between=lambda: spec.kind == "rover" or other.reset(1))
    other.close()
    assert as_bytes(beside) == as_bytes(replies)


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
    streams.begin(np.arange(200), 0, np.arange(200))
    uniform = streams.uniform(100)

    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(streams.normal(50).ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(uniform[:-1].ravel(), uniform[1:].ravel())[0, 1]) < 0.02
    assert len(np.unique(uniform)) == uniform.size
