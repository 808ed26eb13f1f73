"""Balance the pole with a linear-quadratic regulator. Nothing here is learned.

robosim serve &
python examples/lqr_balancer.py [ADDRESS] [--realtime]
"""

import argparse

import numpy as np
from scipy.linalg import solve_discrete_are

import robosim


def regulator(a, b):
    """Return the gain that minimises the sum of sᵀQs + R force², where s' = A s + B force."""
    q, r = np.diag([1.0, 0.1, 10.0, 0.1]), np.array([[0.01]])
    cost = solve_discrete_are(a, b, q, r)
    return np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)


def balance(address, realtime):
    with robosim.connect(address) as client:
        world = client.open("cartpole", realtime=realtime)
        model = world.spec.details["linear_model"]  # for s = [x, velocity, angle, turning]
        gain = regulator(np.array(model["a"]), np.array(model["b"]))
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
