"""What speed.py compares robosim with. Most functions run for a moment and return a rate."""

import itertools
import multiprocessing
import os
import random
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import yaml

from robosim.cores import cores
from robosim.world.loader import load_scene
from robosim.world.world import build_world

SECONDS = 5


def rate_of(step, seconds=SECONDS):
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        for _ in range(20):
            step()
        count += 20
    return count / elapsed


def random_play(environment):
    """Return what takes one random step in a Gymnasium environment, or in a vector of them."""
    environment.reset(seed=0)
    environment.action_space.seed(0)
    actions = itertools.cycle([environment.action_space.sample() for _ in range(1000)])

    def step():
        _, _, terminated, truncated, _ = environment.step(next(actions))
        if terminated or truncated:
            environment.reset()

    if isinstance(environment, gymnasium.vector.VectorEnv):  # it resets by itself
        return lambda: environment.step(next(actions))
    return step


def numpy_q_learning(environments, copies):
    """Steps a second of a batch of cart-poles with a numpy learner, on our table of 360 states."""
    edges = [np.array(axis.edges) for axis in load_scene("cartpole").abstraction.axes]
    shape, rng = [len(axis) + 1 for axis in edges], np.random.default_rng(0)
    q, restarting = np.zeros((np.prod(shape), 2)), np.zeros(copies, bool)

    def state_of(observation):
        return np.ravel_multi_index([*map(np.searchsorted, edges, observation.T)], shape)

    state = state_of(environments.reset()[0])

    def step():
        nonlocal state, restarting
        exploring = rng.random(copies) < 0.1
        action = np.where(exploring, rng.integers(2, size=copies), q[state].argmax(axis=1))
        observation, reward, terminated, truncated, _ = environments.step(action)
        after = state_of(observation)
        error = reward + 0.97 * q[after].max(axis=1) * ~terminated - q[state, action]
        np.add.at(q, (state, action), error * ~restarting / copies)
        state, restarting = after, terminated | truncated

    return copies * rate_of(step)


def gymnasium_vector(copies):
    return numpy_q_learning(gymnasium.make_vec("CartPole-v1", copies), copies)


def env_pool(copies):
    import envpool

    environments = envpool.make_gymnasium("CartPole-v1", num_envs=copies, num_threads=cores())
    return numpy_q_learning(environments, copies)


def jax_q_learning(copies):
    """Steps a second of a jitted cart-pole and Q-learner, whose batch is split over the cores."""
    with multiprocessing.get_context("spawn").Pool(cores()) as pool:
        return sum(pool.starmap(_jax_rate, [(copies // cores(), core) for core in range(cores())]))


def _jax_rate(copies, core):
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[core]})
    import jax
    import jax.numpy as jnp

    edges = [jnp.array(axis.edges) for axis in load_scene("cartpole").abstraction.axes]

    def state_of(pole):
        state = 0
        for column, axis in zip(pole, edges, strict=True):
            state = state * (len(axis) + 1) + (column[:, None] >= axis).sum(axis=1)
        return state

    def step(carry, key):
        q, pole, length = carry
        draws = jax.random.uniform(key, (5, copies))
        state = state_of(pole)
        action = jnp.where(draws[4] < 0.1, draws[4] < 0.05, q[state].argmax(axis=1))
        _, velocity, angle, turning = pole
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        push = (20.0 * action - 10 + 0.05 * turning**2 * sin) / 1.1
        tipping = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        pole += 0.02 * jnp.stack([velocity, push - 0.05 * tipping * cos / 1.1, turning, tipping])
        fallen = (jnp.abs(pole[0]) > 2.4) | (jnp.abs(pole[2]) > 0.2094)
        error = 1 + 0.97 * q[state_of(pole)].max(axis=1) * ~fallen - q[state, action]
        ended = fallen | (length >= 499)
        pole, length = jnp.where(ended, 0.1 * draws[:4] - 0.05, pole), (length + 1) * ~ended
        return (q.at[state, action].add(error / copies), pole, length), None

    keys = jax.random.split(jax.random.key(core), 10)
    ten_steps = jax.jit(lambda carry: jax.lax.scan(step, carry, keys)[0])
    carry = ten_steps((jnp.zeros((360, 2)), jnp.zeros((4, copies)), jnp.zeros(copies, int)))

    def run():
        nonlocal carry
        carry = jax.block_until_ready(ten_steps(carry))

    return 10 * copies * rate_of(run)


def on_each_core(play, *arguments):
    """Calls a second of what `play(*arguments)` returns, with one process on each core."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(cores()) as pool:
        job = play, arguments, manager.Barrier(cores())
        return sum(pool.starmap(_rate_together, [job] * cores(), chunksize=1))


def _rate_together(play, arguments, together):
    step = play(*arguments)
    together.wait()
    return rate_of(step)


def ir_sim(beams, field_of_view, dt):
    """Simulated seconds a second."""
    return dt * on_each_core(ir_sim_play, beams, field_of_view, dt)


def ir_sim_play(beams, field_of_view, dt):
    """Return what takes one random step among ten obstacles. It is spared new layouts."""
    import irsim

    lidar = {"name": "lidar2d", "range_max": 3, "angle_range": field_of_view, "number": beams}
    robot = {
        "kinematics": {"name": "diff"},
        "shape": {"name": "circle", "radius": 0.12},
        "state": [0.4, 0.4, 0.8],
        "goal": [5.6, 5.6, 0],
        "sensors": [lidar],
    }
    kinds = [{"name": "circle", "radius": 0.35}, {"name": "rectangle", "length": 0.5, "width": 0.5}]
    obstacles = [
        {"shape": kinds[n % 2], "state": [1.2 + 1.2 * (n % 4), 1.5 + 1.5 * (n // 4), 0]}
        for n in range(10)
    ]
    world = {"height": 6, "width": 6, "step_time": dt}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arena.yaml")
        path.write_text(yaml.safe_dump({"world": world, "robot": [robot], "obstacle": obstacles}))
        environment = irsim.make(
            str(path), disable_all_plot=True, display=False, log_level="CRITICAL"
        )

    def step():
        environment.step(np.array(random.choice([[[0.5], [0]], [[0], [2.0]], [[0], [-2.0]]])))
        environment.get_lidar_scan()
        if environment.done():
            environment.reset()

    step()
    return step


MUJOCO_ARENA = """<mujoco>
  <option timestep="0.025" integrator="implicitfast"/>
  <size memory="200K"/>
  <worldbody>
    <geom type="plane" size="3 3 1"/>
    {obstacles}
    <body name="robot" pos="-2.6 -2.6 0.04">
      <freejoint/>
      <geom type="cylinder" size="0.12 0.02" pos="0 0 0.01" mass="1" group="1"/>
      <geom size="0.01" pos="-0.09 0 -0.03" mass="0.2" condim="1" priority="1" group="1"/>
      <body pos="0.02 0.09 0">
        <joint name="left" axis="0 1 0" armature="0.002"/><geom size="0.04" mass="0.1" group="1"/>
      </body>
      <body pos="0.02 -0.09 0">
        <joint name="right" axis="0 1 0" armature="0.002"/><geom size="0.04" mass="0.1" group="1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="left" kv="0.05"/><velocity joint="right" kv="0.05"/>
  </actuator>
</mujoco>"""


def mujoco_rovers(copies, beams, field_of_view, dt):
    """Simulated seconds a second."""
    return dt * on_each_core(mujoco_play, copies // cores(), beams, field_of_view, dt)


def mujoco_play(copies, beams, field_of_view, dt):
    """Return what takes a random step, and one scan, in the next of some two-wheeled bodies.

    They drive among four walls and ten obstacles, and are spared learning and new layouts.
    """
    import mujoco

    shapes = ['type="cylinder" size="0.35 0.2"', 'type="box" size="0.25 0.25 0.2"']
    pieces = [(shapes[n % 2], 1.2 * (n % 4) - 1.8, 1.5 * (n // 4) - 1.5) for n in range(10)]
    pieces += [('type="box" size="0.05 3 0.2"', x, 0) for x in (-3, 3)]
    pieces += [('type="box" size="3 0.05 0.2"', 0, y) for y in (-3, 3)]
    obstacles = "".join(f'<geom {shape} pos="{x} {y} 0.2"/>' for shape, x, y in pieces)
    model = mujoco.MjModel.from_xml_string(MUJOCO_ARENA.format(obstacles=obstacles))
    robots = itertools.cycle([mujoco.MjData(model) for _ in range(copies)])
    angles = np.linspace(-field_of_view / 2, field_of_view / 2, beams)
    rays = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(beams)])
    hit, ranges, seen = np.zeros(beams, np.int32), np.zeros(beams), np.uint8([1, 0, 0, 0, 0, 0])
    substeps = round(dt / model.opt.timestep)

    def step():
        data = next(robots)
        data.ctrl = random.choice([(12.5, 12.5), (-4.5, 4.5), (4.5, -4.5)])
        mujoco.mj_step(model, data, substeps)
        turned = (rays @ data.xmat[1].reshape(3, 3).T).ravel()
        mujoco.mj_multiRay(
            model, data, data.xpos[1], turned, seen, True, -1, hit, ranges, None, beams, 3.0
        )
        if ((ranges >= 0) & (ranges < 0.15)).any() or data.time > 60:
            mujoco.mj_resetData(model, data)
        return data

    return step


def ppo_seconds(seed, enough):
    """Seconds of learning until PPO's greedy policy earns this on CartPole-v1, tests left out.

    The settings are those that RL Baselines3 Zoo has tuned for this task.
    """
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    torch.set_num_threads(1)  # more are slower, on so small a network
    tuned = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
    falling = {"learning_rate": lambda left: 0.001 * left, "clip_range": lambda left: 0.2 * left}
    model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8, seed), seed=seed, **tuned, **falling)
    tests, testing = make_vec_env("CartPole-v1", 50, seed + 1000), 0.0

    def falls_short(*_):
        nonlocal testing
        if model.num_timesteps % 2048:
            return True
        paused = time.perf_counter()
        mean_return, _ = evaluate_policy(model, tests, 50)
        testing += time.perf_counter() - paused
        return mean_return < enough

    began = time.perf_counter()
    model.learn(100_000, falls_short)
    return time.perf_counter() - began - testing


def bare_cartpoles():
    """Steps a second of our PyBullet calls alone, on one core: push, step and read back."""
    world = build_world(load_scene("cartpole"), 128)
    world.reset(0)
    engine = world.physics.engine
    bodies = [
        (body, joints, [0.0] * (len(joints) // 2)) for body, _, joints in world.physics.bodies
    ]

    def step():
        for body, joints, forces in bodies:
            engine.setJointMotorControlArray(
                body, joints[::2], engine.TORQUE_CONTROL, forces=forces
            )
        engine.stepSimulation()
        for body, joints, _ in bodies:
            engine.getJointStates(body, joints)

    return 128 * rate_of(step)
