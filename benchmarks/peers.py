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


def ir_sim(beams, field_of_view, dt):
    """Simulated seconds a second, with one process on each core."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(cores()) as pool:
        job = beams, field_of_view, dt, manager.Barrier(cores())
        return sum(pool.starmap(_ir_sim_rate, [job] * cores(), chunksize=1))


def _ir_sim_rate(beams, field_of_view, dt, together):
    step = ir_sim_play(beams, field_of_view, dt)
    together.wait()
    return dt * rate_of(step)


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
