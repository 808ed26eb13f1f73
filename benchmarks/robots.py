"""The default table on cars, and from one engine to the other."""

from pathlib import Path

import pybullet_data
from trials import main, show_rates, success_rate

from robosim import train

BULLETS = Path(pybullet_data.getDataPath())


def beside_straight(scene):
    run, straight = train(scene), train(scene, "straight", steps=1)
    print(
        f"{Path(scene).name}: {success_rate(run, 128):.1%} after {run.summary.seconds:.0f} s; "
        f"straight {success_rate(straight, 32):.0%}",
        flush=True,
    )


def cars(client):
    beside_straight("car")
    beside_straight(BULLETS / "racecar" / "racecar.urdf")


def transfer(client):
    for scene in ("stop-and-turn", "car"):
        run = train(scene, settings={"engine": "equations"})
        for engine in ("equations", "bullet"):
            title = f"{scene}, trained by equations and tested with {engine}"
            show_rates(title, [success_rate(run, 200, engine=engine)])


if __name__ == "__main__":
    main(cars, transfer)
