"""The rover on other people's maps and worlds, among movers, and with no goal.

`maps`, `kidnapped` and `barn` read the folder that ROBOSIM_PUBLIC_DATA names:
rosmap/*/*.yaml and barn/*.toml.
"""

import os
import time
from pathlib import Path

import numpy as np
from trials import main, show_rates, success_rate, tested

from robosim import train
from robosim.geometry import shapes
from robosim.geometry.floor import FloorGrid
from robosim.learning.localisation.localiser import Localiser
from robosim.learning.replay import replay
from robosim.world.loader import with_keys

MAPS = (
    "turtlebot3_world/map.yaml",
    "nav2_depot/depot.yaml",
    "mit_building_31/building_31.yaml",
)
HELD_BACK = "nav2_warehouse/warehouse.yaml"  # nothing was tuned on it
DRIFTING = {"odometry.drift": 0.05, "lidar.beams": 90, "lidar.field_of_view": 6.2832}
HOME = Path.cwd()
SEEDS = range(3)


def public_data():
    return HOME / os.environ["ROBOSIM_PUBLIC_DATA"]


def maps(client):
    for name in MAPS:
        run = train(Path(public_data(), "rosmap", name), settings=DRIFTING)
        show_rates(f"{name}, no drift", [success_rate(run, 100, odometry={"drift": 0})])
        show_localising(client, name, run, 100)


def kidnapped(client):
    run = train("kidnapped")
    show_localising(client, "kidnapped", run, 100)
    for name in (*MAPS, HELD_BACK):
        show_localising(client, name, run, 40, map=str(Path(public_data(), "rosmap", name)))


def show_localising(client, title, run, episodes, **settings):
    show_rates(f"{title}, particle filter", [success_rate(run, episodes, **settings)])
    if not settings:
        reckoning = run.evaluate(40, controller="localisation=odometry")
        show_rates("  dead reckoning", [reckoning.success_rate])
    times = 1000 * np.concatenate([filter_seconds(client, run, it, settings) for it in SEEDS])
    print(f"  a step takes {times.mean():.2f} ms, and at most {times.max():.1f}", flush=True)


def filter_seconds(client, run, seed, settings):
    """Return the processor time that one robot's filter takes at each step of an episode."""
    episode, first = run.rollout(seed, settings=settings), np.array([True])
    with client.open(with_keys(run.stored.plan.scene, settings)) as world:
        localiser = Localiser(world.map(), world.spec, np.random.default_rng(seed))
        observations = np.column_stack([episode[it.name] for it in world.spec.observation])
    localiser.begin(observations[:1], first)
    clock = [time.thread_time()]
    for observation in observations:
        localiser.update(observation[None], first)
        clock.append(time.thread_time())
    return np.diff(clock)


def barn(client):
    worlds = sorted(Path(public_data(), "barn").glob("*.toml"))
    runs = {
        "navigator": train("thicket"),
        "the planner with an unlearned follower": train(
            "thicket", steps=1, settings={"follower": "straight"}
        ),
        "flat q-learning": train("thicket", "q-learning"),
    }
    for title, run in runs.items():
        show_rates(f"thicket, {title}", [success_rate(run, 100)])
        for noise in (0.0, 0.02):
            results = [tested(run, 1, world, lidar={"noise": noise}) for world in worlds]
            seconds = [it.length[0] * run.stored.plan.scene.dt for it in results if it.success[0]]
            print(
                f"  BARN, lidar noise {noise} m: {len(seconds)} of {len(worlds)}, "
                f"in {np.mean(seconds):.1f} s on average",
                flush=True,
            )


def crossing(client):
    show_rates("crossing", [success_rate(train("crossing", seed=2), 400)])  # a seed not tuned on
    straight = train("crossing", "straight", steps=1)
    show_rates("crossing, straight", [success_rate(straight, 400)])


def swept_share(episode):
    """Return the share of the free floor, in 5 cm cells, that the robot's body passed over."""
    scenery, floor = episode.scenery, FloorGrid(tuple(episode.scenery["bounds"]), 0.05)
    free = floor.clearance(episode.looks[0]["pieces"], 0.05) > 0
    discs = np.array([shapes.cylinder(*it["pose"][:2], scenery["radius"]) for it in episode.looks])
    return (floor.clearance(discs, 0.05) <= 0)[free].mean()


def wander(client):
    for seed in SEEDS:
        run = train("wander", seed=seed)
        results = tested(run, 16)
        plan, agent = run.stored.plan, run.stored.agent()
        episodes = (replay(client, plan.controller, agent, plan.scene, it, 3000) for it in range(4))
        swept = [swept_share(it) for it in episodes]
        print(
            f"wander, seed {seed}: {np.sum(results.outcome == 'collision')} collisions in "
            f"{results.score.sum():,.0f} m; sweeps {np.mean(swept):.0%} of the free floor in ten "
            f"minutes, and at least {min(swept):.0%}",
            flush=True,
        )
    results = tested(train("wander", "random", steps=1), 64)
    collisions = np.sum(results.outcome == "collision")
    print(f"wander, random: {collisions} collisions in {results.score.sum():,.0f} m")


if __name__ == "__main__":
    main(maps, kidnapped, barn, crossing, wander)
