"""Balance the pole with a linear-quadratic regulator. Nothing here is learned.

robosim serve &
python examples/lqr_balancer.py [ADDRESS] [--realtime]
"""

import argparse

import numpy as np
from scipy.linalg import solve_discrete_are

import robosim


def linear_model(spec):
    """Return A and B of s' = A s + B force near upright, for s = [x, v, angle, turning]."""
    gravity, cart, pole = (spec.details[key] for key in ("gravity", "cart_mass", "pole_mass"))
    half, total, dt = spec.details["pole_length"] / 2, cart + pole, spec.dt
    # Each acceleration is a row of weights on [x, v, angle, turning, force].
    angular = np.array([0, 0, gravity, 0, -1 / total]) / (half * (4 / 3 - pole / total))
    linear = (np.array([0, 0, 0, 0, 1]) - pole * half * angular) / total
    step = np.eye(4, 5)
    step[[1, 3]] += dt * np.array([linear, angular])  # speeds change first,
    step[[0, 2]] += dt * step[[1, 3]]  # and positions follow the new speeds
    return step[:, :4], step[:, 4:]


def regulator(a, b):
    """Return the gain that minimises the sum of s'Qs + R force²."""
    q, r = np.diag([1.0, 0.1, 10.0, 0.1]), np.array([[0.01]])
    cost = solve_discrete_are(a, b, q, r)
    return np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)


def balance(address, realtime):
    with robosim.connect(address) as client:
        world = client.open("cartpole", realtime=realtime)
        gain = regulator(*linear_model(world.spec))
        reply, missed = world.reset(seed=0), 0
        while not reply.get("outcome", [0])[0]:
            reply = world.step(command=-reply["observation"] @ gain.T)
            missed += reply.get("missed", 0)
    x, _, angle, _ = reply["final_observation"][0]
    print(f"{world.spec.outcomes[reply['outcome'][0]]} after {reply['length'][0]} steps")
    print(f"cart at {abs(x):.4f} m, pole at {abs(angle):.4f} rad, {missed} deadlines missed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Balance the pole with an LQR.")
    parser.add_argument("address", nargs="?", default="tcp://127.0.0.1:5555")
    parser.add_argument("--realtime", action="store_true", help="run by the wall clock")
    balance(**vars(parser.parse_args()))
