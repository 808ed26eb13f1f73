"""Stable-Baselines3's PPO, with its default settings, on the cart-pole of a separate service.

pip install stable-baselines3
python benchmarks/stable_baselines.py

Test actions are sampled from the policy: an untrained network's greedy ones can balance by luck.
"""

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import robosim.gym  # noqa: F401
from robosim.client.private import PrivateService

STEPS, EPISODES = 30_000, 10

torch.set_num_threads(1)
with PrivateService() as service:
    env, test = (gymnasium.make("robosim/CartPole-v0", address=service.address) for _ in range(2))
    check_env(env.unwrapped)
    model = PPO("MlpPolicy", env, seed=0)
    for steps in (0, STEPS):
        model.learn(steps)
        test.reset(seed=1000)
        mean, spread = evaluate_policy(model, Monitor(test), EPISODES, deterministic=False)
        print(f"after {model.num_timesteps:,} steps: {mean:.0f} ± {spread:.0f} of 500")
    env.close()
    test.close()
