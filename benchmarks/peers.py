"""What speed.py compares robosim with. Most functions run for a moment and return a rate."""

import itertools
import multiprocessing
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
