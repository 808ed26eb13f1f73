"""Stable-Baselines3's PPO, with its default settings, on the cart-pole of a separate service.

pip install stable-baselines3
python benchmarks/stable_baselines.py
"""

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import robosim.gym  # noqa: F401
from robosim.service.private import PrivateService

STEPS, EPISODES = 30_000, 20

torch.set_num_threads(1)
with PrivateService() as service:
    env, test = (gymnasium.make("robosim/CartPole-v0", address=service.address) for _ in range(2))
    check_env(env.unwrapped)
    model = PPO("MlpPolicy", env, seed=0)
    for steps in (0, STEPS):
        model.learn(steps)
        test.reset(seed=1000)
        mean, spread = evaluate_policy(model, Monitor(test), EPISODES)
        print(f"after {model.num_timesteps:,} steps: {mean:.0f} ± {spread:.0f} of 500")
    env.close()
    test.close()
