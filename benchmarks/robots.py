"""The default table on other robots: users' files, cars, and from one engine to the other.

`public` reads the folder that ROBOSIM_PUBLIC_DATA names, for the files under robots/.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import pybullet_data
from places import public_data
from public_robots import ROBOTS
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


def public(client):
    for name in ROBOTS:
        beside_straight(Path(public_data(), "robots", name))
    beside_straight(BULLETS / "husky" / "husky.urdf")


def cars(client):
    beside_straight("car")
    beside_straight(BULLETS / "racecar" / "racecar.urdf")


def transfer(client):
    for scene in ("arena", "car"):
        run = train(scene, settings={"engine": "equations"})
        for engine in ("equations", "bullet"):
            title = f"{scene}, trained by equations and tested with {engine}"
            show_rates(title, [success_rate(run, 200, engine=engine)])


if __name__ == "__main__":
    main(public, cars, transfer)
