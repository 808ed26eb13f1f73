"""Q-learning with default settings on two of Gymnasium's problems, against their exact optima.

python benchmarks/gymnasium_optimum.py

The measure is the expected return within the environment's time limit. It is worked out from
Gymnasium's own transition table, so it has no sampling error.
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from driving import train

from robosim.client.access import Access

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
with Access() as access:
    for name in ("FrozenLake-v1", "Taxi-v4"):
        optimum = expected_return(name)
        for seed in SEEDS:
            _, progress = train(access.client, f"gym:{name}", seed=seed)
            learned = expected_return(name, progress.policy["q"][0].argmax(axis=1))
            print(f"{name:15}{seed:4}{optimum:9.4f}{learned:9.4f}{1 - learned / optimum:7.1%}")
