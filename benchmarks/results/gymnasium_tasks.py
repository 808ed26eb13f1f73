"""Default training on Gymnasium's own tasks."""

import gymnasium
import numpy as np
from trials import show, show_baselines, trained


def gym(client):
    for name in ("FrozenLake-v1", "Taxi-v4"):
        runs = trained(f"gym:{name}", count=2)
        learned = [f"{expected_return(name, run.q.argmax(axis=1)):.4f}" for run in runs]
        print(f"{name}: {', '.join(learned)}, of at most {expected_return(name):.4f}", flush=True)
    for name in ("CartPole-v1", "Pendulum-v1", "MountainCar-v0", "Acrobot-v1"):
        tests = show(name, runs := trained(f"gym:{name}", count=2), 100)
        print(f"    returns: {', '.join(f'{it.mean_return:.1f}' for it in tests)}")
        show_baselines(runs, "random")


def expected_return(name, policy=None):
    """Work backwards from the time limit, on Gymnasium's own table of transitions.

    With no policy, take the best action at each step.
    """
    bare = gymnasium.make(name).unwrapped
    values = np.zeros(len(bare.P))
    for _ in range(gymnasium.spec(name).max_episode_steps):
        q = np.zeros((len(values), bare.action_space.n))
        for state, action in np.ndindex(q.shape):
            for chance, after, reward, ends in bare.P[state][action]:
                q[state, action] += chance * (reward + (0 if ends else values[after]))
        values = q.max(axis=1) if policy is None else q[np.arange(len(q)), policy]
    return values @ bare.initial_state_distrib
