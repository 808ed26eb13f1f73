"""The default table on other people's robots, on cars, and from one engine to the other."""

from pathlib import Path

import pybullet_data
from hand_rules import CarRule
from public_robots import ROBOTS
from trials import designed, public_data, show, show_avoiders, show_baselines, show_planner, trained

BULLETS = Path(pybullet_data.getDataPath())


def robots(client):
    for file in [*(public_data("robots", it) for it in ROBOTS), BULLETS / "husky/husky.urdf"]:
        show(file.name, trained(file))
        show_planner(file)
        show_avoiders(file)


def cars(client):
    for scene in ("car", BULLETS / "racecar/racecar.urdf"):
        show(Path(scene).name, runs := trained(scene))
        show_baselines(runs, "straight")
        show("  a hand rule on the table's bins", designed(scene, CarRule))


def engines(client):
    for scene in ("arena", "car"):
        runs = trained(scene, settings={"engine": "equations"})
        for engine in ("equations", "bullet"):
            title = f"{scene}, trained by equations and tested with {engine}"
            show(title, runs, settings={"engine": engine})
