"""Default training on scenes in which some numbers are changed."""

import numpy as np
from trials import FIRST_SEED, show, show_avoiders, trained

DRAWN = 4  # rovers, and as many poles


def variants(client):
    measure("arena", {"robot.radius": 0.33, "bounds": [-6, -6, 6, 6], "clutter.gap": 1.0})
    measure("arena", {"robot.speed": 1.5})
    measure("arena", {"delay": 1})
    measure("arena", {"dt": 0.05})
    measure("cartpole", {"pole_length": 3})
    measure("cartpole", {"track_limit": 0.4})
    measure("cartpole", {"delay": 2})
    measure("grid", {"rows": 30, "columns": 30, "obstacles": 180})


def drawn(client):
    """The arena grows with a robot of more than 0.15 m. A step of delay is 0.2 s."""
    rng = np.random.default_rng(FIRST_SEED)

    def between(low, high):
        return round(low * (high / low) ** rng.random(), 2)

    for _ in range(DRAWN):
        radius = between(0.04, 0.35)
        robot = {"robot.radius": radius, "robot.speed": between(0.15, 1.5)}
        senses = {"lidar.beams": round(between(5, 360)), "delay": int(rng.integers(2))}
        measure("arena", robot | senses | {"variables.scale": round(max(1, radius / 0.15), 2)})
        measure("cartpole", {"pole_length": between(0.3, 3), "cart_mass": between(0.25, 4)})


def misses(client):
    measure("cartpole", {"pole_length": 0.3, "cart_mass": 0.1})
    measure("cartpole", {"dt": 0.08})
    measure("arena", {"robot.speed": 1.5, "lidar.beams": 5, "delay": 1})


def measure(scene, settings):
    title = " ".join([scene, *(f"{key}={value}" for key, value in settings.items())])
    show(title, trained(scene, settings=settings), 100)
    if scene == "arena":
        show_avoiders(scene, settings=settings)
