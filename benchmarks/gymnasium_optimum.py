"""Q-learning with default settings on two of Gymnasium's problems, against their exact optima.

python benchmarks/gymnasium_optimum.py

The measure is the expected return within the environment's time limit. It is worked out from
Gymnasium's own transition table, so it has no sampling error.
"""

from tempfile import TemporaryDirectory

import gymnasium
import numpy as np

import robosim

SEEDS = range(100, 103)


def expected_return(name, policy=None):
    """Work backwards from the time limit. With no policy, take the best action at each step."""
    bare = gymnasium.make(name).unwrapped
    values = np.zeros(len(bare.P))
    for _ in range(gymnasium.spec(name).max_episode_steps):
        q = np.zeros((len(values), bare.action_space.n))
        for state, action in np.ndindex(q.shape):
            for chance, after, reward, ends in bare.P[state][action]:
                q[state, action] += chance * (reward + (0 if ends else values[after]))
        values = q.max(axis=1) if policy is None else q[np.arange(len(q)), policy]
    return values @ bare.initial_state_distrib


print("environment    seed  optimum  learned  short")
with TemporaryDirectory() as scratch:
    for name in ("FrozenLake-v1", "Taxi-v4"):
        optimum = expected_return(name)
        for seed in SEEDS:
            run = robosim.train(f"gym:{name}", seed=seed, out=f"{scratch}/{name}-{seed}")
            learned = expected_return(name, run.q.argmax(axis=1))
            print(f"{name:15}{seed:4}{optimum:9.4f}{learned:9.4f}{1 - learned / optimum:7.1%}")
