"""Lifts, backgammon and Gymnasium's pictures, through each interface, with one copy and with many.

Usage: python benchmarks/interfaces.py. Nothing learns, and every copy takes its first action.
"""

import random
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pyspiel
from peers import rate_of

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from serving import ask, plain, serving

from robosim import connect

SECONDS, MANY = 2, 1024
SCENES = {"lifts": {}, "backgammon": {"opponent": "self"}}
PICTURED = "FrozenLake-v1", "CartPole-v1", "Taxi-v4"


def by_make(_, scene):
    with gymnasium.make(f"robosim/{scene.title()}-v0", settings=SCENES[scene]) as environment:

        def step():
            if any(environment.step(0)[2:4]):
                environment.reset()

        environment.reset(seed=0)
        return rate_of(step, SECONDS)


def by_make_vec(_, scene, copies):
    name = f"robosim/{scene.title()}-v0"
    environments = gymnasium.make_vec(name, copies, settings=SCENES[scene])
    environments.reset(seed=0)
    return copies * rate_of(partial(environments.step, np.zeros(copies, int)), SECONDS)


def by_connect(address, scene, copies):
    with connect(address) as client, client.open(scene, copies, settings=SCENES[scene]) as world:
        world.reset()
        return copies * rate_of(partial(world.step, np.zeros(copies, int)), SECONDS)


def by_json(address, scene, copies):
    with plain(address) as socket:
        opening = {"op": "open", "scene": scene, "copies": copies, "settings": SCENES[scene]}
        token = ask(socket, opening)["world"]
        ask(socket, {"op": "reset", "world": token, "afterstates": scene == "backgammon"})
        step = {"op": "step", "world": token, "action": [0] * copies}
        return copies * rate_of(partial(ask, socket, step), SECONDS)


def open_spiel():
    """Moves a second from Python, each with its observation and its legal moves."""
    game, rng = pyspiel.load_game("backgammon"), random.Random(0)
    state = game.new_initial_state()

    def move():
        nonlocal state
        if state.is_terminal():
            state = game.new_initial_state()
        if state.is_chance_node():
            state.apply_action(rng.choice(state.legal_actions()))
        state.observation_tensor()
        state.apply_action(state.legal_actions()[0])

    return rate_of(move, SECONDS)


def pictures(address, name):
    """Pictures a second from the service, and from the environment itself in this process."""
    with (
        connect(address) as client,
        client.open(f"gym:{name}") as world,
        gymnasium.make(name, render_mode="rgb_array") as environment,
    ):
        world.reset(), environment.reset(), world.ask("render"), environment.render()
        return rate_of(partial(world.ask, "render"), SECONDS), rate_of(environment.render, SECONDS)


def main():
    peer = open_spiel()
    print(f"OpenSpiel's backgammon: {peer:,.0f} moves/s")
    ways = {"make": by_make} | {
        f"{way.__name__.removeprefix('by_')}, {copies}": partial(way, copies=copies)
        for way in (by_make_vec, by_connect, by_json)
        for copies in (1, MANY)
    }
    with serving(*(f"--gym={name}" for name in PICTURED)) as service:
        for scene in SCENES:
            by_make(None, scene)  # compiles
            for name, way in ways.items():
                rate = way(service.address, scene)
                against = f", {rate / peer:.2f} of OpenSpiel's" if scene == "backgammon" else ""
                print(f"{scene} by {name}: {rate:,.0f} steps/s{against}", flush=True)
        for name in PICTURED:
            ours, theirs = pictures(service.address, name)
            print(f"{name}: {ours:,.0f} pictures/s, {ours / theirs:.2f} of its own rate")


if __name__ == "__main__":
    main()
