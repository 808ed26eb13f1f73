"""What speed.py compares robosim with. Each function runs for a moment and returns a rate."""

import multiprocessing
import random
import tempfile
import time
from bisect import bisect
from collections import defaultdict
from pathlib import Path

import gymnasium
import numpy as np
import yaml
import zmq

from robosim.world.loader import load_scene
from robosim.world.world import build_world

SECONDS = 2.5


def rate_of(step):
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        for _ in range(20):
            step()
        count += 20
    return count / elapsed


def plain_q_learning(name, state_of):
    """Steps a second of the loop that a student would write, in one process."""
    environment = gymnasium.make(name)
    actions = range(environment.action_space.n)
    q = defaultdict(lambda: [0.0] * len(actions))
    state = state_of(environment.reset(seed=0)[0])

    def step():
        nonlocal state
        values = q[state]
        action = random.choice(actions) if random.random() < 0.1 else values.index(max(values))
        observation, reward, terminated, truncated, _ = environment.step(action)
        state = state_of(observation)
        values[action] += 0.1 * (reward + 0.97 * max(q[state]) * (not terminated) - values[action])
        if terminated or truncated:
            state = state_of(environment.reset()[0])

    return rate_of(step)


def gymnasium_cartpole():
    edges = [axis.edges for axis in load_scene("cartpole").abstraction.axes]
    return plain_q_learning("CartPole-v1", lambda it: tuple(map(bisect, edges, it.tolist())))


def gymnasium_vector(copies=128):
    """Steps a second of Gymnasium's own batch of cart-poles, with a numpy learner on our table."""
    environments, rng = gymnasium.make_vec("CartPole-v1", copies), np.random.default_rng(0)
    edges = [np.array(axis.edges) for axis in load_scene("cartpole").abstraction.axes]
    shape = [len(it) + 1 for it in edges]
    q, restarting = np.zeros((np.prod(shape), 2)), np.zeros(copies, bool)

    def state_of(observation):
        return np.ravel_multi_index([*map(np.searchsorted, edges, observation.T)], shape)

    state = state_of(environments.reset(seed=0)[0])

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


def gymnasium_frozen_lake():
    return plain_q_learning("FrozenLake-v1", int)


def ir_sim_arena():
    """Simulated seconds a second with 16 beams, 10 obstacles, our 0.2 s step and no learning."""
    import irsim

    lidar = {"name": "lidar2d", "range_max": 3, "angle_range": np.pi, "number": 16}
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
    world = {"height": 6, "width": 6, "step_time": 0.2}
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

    return 0.2 * rate_of(step)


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


def bare_rovers():
    """The same for 16 robots that drive in circles: substeps, and reading each pose."""
    world = build_world(load_scene("arena"), 16)
    world.reset(0)
    (shard,), wheels = world.robot._dynamics._shards, np.full((4, 16, 2), [5.0, 10.0])
    return 16 * rate_of(lambda: shard.run(wheels))


def _echo(ports):
    socket = zmq.Context().socket(zmq.REP)
    ports.put(socket.bind_to_random_port("tcp://127.0.0.1"))
    while True:
        socket.send(socket.recv())


def round_trips():
    """Bare ZeroMQ requests a second, between two processes on loopback."""
    context = multiprocessing.get_context("spawn")
    ports = context.Queue()
    server = context.Process(target=_echo, args=(ports,), daemon=True)
    server.start()
    with zmq.Context() as sockets, sockets.socket(zmq.REQ) as socket:
        socket.connect(f"tcp://127.0.0.1:{ports.get()}")
        rate = rate_of(lambda: socket.send(b"x" * 100) or socket.recv())
    server.kill()
    return rate
