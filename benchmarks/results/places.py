"""The navigator on other people's maps and worlds, with and without a true pose."""

import numpy as np
from trials import avoiders, designed, public_data, show, show_baselines, tested, trained

MAPS = (
    "turtlebot3_world/map.yaml",
    "nav2_depot/depot.yaml",
    "mit_building_31/building_31.yaml",
)
HELD_BACK = "nav2_warehouse/warehouse.yaml"  # nothing was tuned on it
DRIFTING = {"odometry.drift": 0.05, "lidar.beams": 90, "lidar.field_of_view": 6.2832}
EPISODES, RECKONED = 40, 20  # a robot that is lost takes long to fail


def maps(client):
    runs = trained(public_data("rosmap", MAPS[1]), settings=DRIFTING)
    for name in MAPS:
        there = {"scene": public_data("rosmap", name), "settings": DRIFTING}
        show(f"{name}, with the particle filter", runs, EPISODES, **there)
        show_baselines(runs, "follower=straight", episodes=EPISODES, **there)
        show_baselines(runs, "localisation=odometry", episodes=RECKONED, **there)
        exact = DRIFTING | {"odometry.drift": 0}
        show("  with no drift", runs, EPISODES, scene=there["scene"], settings=exact)


def kidnapped(client):
    show("its own offices", runs := trained("kidnapped"), EPISODES)
    show_baselines(runs, "follower=straight", episodes=EPISODES)
    for name in (*MAPS, HELD_BACK):
        show(name, runs, EPISODES, settings={"map": str(public_data("rosmap", name))})


def barn(client):
    """Train on `thicket` alone, and play each world once."""
    worlds = sorted(public_data("barn").glob("*.toml"))
    for title, runs in (
        ("navigator", trained("thicket")),
        ("the planner", designed("thicket", "navigator", {"follower": "straight"})),
        ("q-learning", trained("thicket", "q-learning")),
        *avoiders("thicket").items(),
    ):
        show(f"thicket, {title}", runs, 100)
        for noise in (0.0, 0.02):
            tests = [tested(runs[0], 1, scene=it, settings={"lidar.noise": noise}) for it in worlds]
            steps = [it.mean_steps for it in tests if it.success_rate]
            print(
                f"  BARN, with lidar noise of {noise} m: {len(steps)} of {len(worlds)}, "
                f"in {np.mean(steps):.1f} steps on average",
                flush=True,
            )
