"""Drives exported policies in ir-sim, a simulator that we did not write. It needs robosim[bench].

The floors are laid out as the arena's are. The motion, the scans and the collisions are ir-sim's.
Then the node's pilot drives in robosim, on the bridge's messages, with each fault of a real lidar.
"""

import runpy
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import irsim
import numpy as np
import yaml
from irsim.world.sensors.lidar2d import Lidar2D
from trials import FIRST_SEED, show, trained

from robosim.kinds.rover.topics import RoverTopics
from robosim.ros.node import STOP, Pilot, options_of
from robosim.world.loader import load_scene, with_keys
from robosim.world.world import build_world

EPISODES, FEWER = 40, 10  # for each seed
SUBSTEPS, LOST = 4, 0.03
POSTS = {"scatter": [30, 40], "clutter": {"size": [0.03, 0.05]}}

LIDAR = {"beams": 360, "field_of_view": 2 * np.pi, "range": 3.5, "min_range": 0.1, "noise": 0.01}
RPLIDAR = {"driver": "rplidar", "min_range": 0.2, "dropout": 0.1}
OWN_POSTS = [[x, y, 0.008] for x in (-0.06, 0.06) for y in (-0.06, 0.06)]
TURNED = {"mount": [0.05, 0, np.pi / 2]}
FAULTS = {  # the lidar's keys, and the node's flags or what else `piloted` is told
    "clean scans": ({}, {}),
    "inf for failed readings, and within 0.2 m": (RPLIDAR, {}),
    "the same, and 30% of scans all inf": (RPLIDAR | {"blackout": 0.3}, {}),
    "every scan all inf": (RPLIDAR | {"blackout": 1}, {}),
    "range_max + 1 ahead": ({"masked": [[-0.5, 0.5]]}, {}),
    "range_max + 1 behind": ({"masked": [[2.5, -2.5]]}, {}),
    "-inf within 0.15 m": ({"driver": "rep117", "min_range": 0.15}, {}),
    "its own four posts": ({"posts": OWN_POSTS, "min_range": 0}, {}),
    "zeros": ({"driver": "turtlebot3"}, {}),
    "zeros, with --no-return 0": (
        {"driver": "turtlebot3", "min_range": 0.16, "dropout": 0.03},
        {"flags": ["--no-return", "0"]},
    ),
    "turned, with no transform": (TURNED, {"tf": False}),
    "upside down, with --mount": (
        TURNED | {"upside_down": True},
        {"flags": ["--mount", *map(str, TURNED["mount"])]},
    ),
    "base_link 0.35 m behind the axle": ({}, {"axle": 0.35}),
    "the same, with the lidar 5 cm from its trained place": (TURNED, {"axle": 0.35}),
}
FAULTY_EPISODES, PATIENCE = 100, 25  # after so many stops in a row, an episode counts as stopped


def floors(scene, seed, count):
    """Yield ir-sim's obstacles, a start and a goal."""
    world = build_world(scene)
    for episode in range(count):
        world.reset(1000 + seed, first=episode)
        look, obstacles = world.look(0), []
        for x, y, yaw, length, width, radius in [*look["pieces"], *world.map()["walls"]]:
            box = {"name": "rectangle", "length": 2 * float(length), "width": 2 * float(width)}
            shape = {"name": "circle", "radius": float(radius)} if radius else box
            obstacles.append({"shape": shape, "state": [float(x), float(y), float(yaw)]})
        yield obstacles, look["start"], look["goal"]
    world.close()


def drive(policy, scene, floor, rng, mount):
    """Return how an episode ends. Scans have 245 to 249 beams, from ahead and all the way round."""
    (obstacles, start, goal), keys = floor, scene.robot
    robot = {
        "kinematics": {"name": "diff"},
        "shape": {"name": "circle", "radius": keys.radius},
        "state": start,
        "goal": [*goal, 0],
        "goal_threshold": scene.goal_radius,
        "vel_min": [-keys.speed, -keys.turn_rate],
        "vel_max": [keys.speed, keys.turn_rate],
        "acce": [keys.acceleration, keys.turn_acceleration],
    }
    world = {"height": 8, "width": 8, "offset": [-4, -4], "step_time": policy.dt / SUBSTEPS}
    text = yaml.safe_dump({"world": world, "robot": [robot], "obstacle": obstacles})
    Path("floor.yaml").write_text(text)
    environment = irsim.make("floor.yaml", disable_all_plot=True, display=False, log_level="ERROR")
    robot, lidars = environment.robot, []
    for count in range(245, 250):
        view, offset = 2 * np.pi * (1 - 1 / count), [*mount[:2], mount[2] + np.pi * (1 - 1 / count)]
        lidar = Lidar2D(
            robot.state[:3], robot.id, 0, 8, view, count, 0.2, True, 0.01, offset=offset
        )
        lidar.parent = robot
        lidars.append(lidar)

    policy.reset()
    for _ in range(round(scene.time_limit / policy.dt)):
        (lidar := lidars[rng.integers(len(lidars))]).step(robot.state[:3])
        ranges = np.where(lidar.valid, lidar.range_data, np.inf)
        lost = rng.random(len(ranges)) < LOST
        ranges[lost] = rng.choice([0, np.nan], lost.sum())
        (x, y, heading), (speed, turn_rate) = robot.state[:3, 0], robot.velocity[:, 0]
        ahead = (complex(*goal) - complex(x, y)) * np.exp(-1j * heading)
        command = policy.drive(
            ranges, 0.0, lidar.angle_inc, (ahead.real, ahead.imag), speed, turn_rate
        )
        for _ in range(SUBSTEPS):
            environment.step(np.array(command)[:, None])
            if robot.collision or robot.arrive:
                return "collision" if robot.collision else "goal"
    return "time-out"


class Straight:
    """The baseline: it turns to the goal and drives at it, whatever the scan says."""

    dt = 0.2

    def __init__(self, mount):
        pass

    def reset(self):
        pass

    def drive(self, ranges, angle_min, angle_increment, goal, speed, turn_rate):
        bearing = np.arctan2(goal[1], goal[0])
        return 0.5 * (abs(bearing) < 0.3), np.clip(3 * bearing, -2, 2)


def endings(make, seed, count, keys=None, mount=(0.0, 0.0, 0.0)):
    scene = with_keys(load_scene("arena"), {"engine": "equations"} | (keys or {}))
    policy, rng = make(mount), np.random.default_rng(seed)
    irsim.util.random.set_seed(seed)
    return Counter(drive(policy, scene, it, rng, mount) for it in floors(scene, seed, count))


def show_endings(title, counts):
    print(f"{title}: {dict(sum(counts, Counter()))}", flush=True)


def message(data):
    if not isinstance(data, dict):
        return data
    return SimpleNamespace(**{key: message(value) for key, value in data.items()})


def piloted(options, world, topics, episode, tf=True, axle=0.0):
    """Return how an episode ends. `axle` is how far that lies ahead of base_link."""
    observation = world.reset(1000 + FIRST_SEED, first=episode)["observation"][0]
    began, now, stops = topics.began(0, world.look(0)), 0.0, 0
    mount = message(began["tf_static"][1]["transforms"][0])
    mount.transform.translation.x += axle
    pilot = Pilot(options, lambda parent, child: mount if tf else None)
    pilot.on_goal(message(began["goal_pose"][1]))
    while stops < PATIENCE:
        now += world.spec.dt
        sensed = topics.sensed(round(now * 1e9), observation, world.look(0))
        odometry = message(sensed["odom"][1])
        place, heading = odometry.pose.pose.position, topics.fields.read(observation, "heading")
        place.x, place.y = place.x - axle * np.cos(heading), place.y - axle * np.sin(heading)
        pilot.on_odometry(odometry, now)
        reply = world.step(np.array([pilot.on_scan(message(sensed["scan"][1]), now) or STOP]))
        observation, stops = reply["observation"][0], 0 if pilot.status == "driving" else stops + 1
        if outcome := reply["outcome"][0]:
            return world.spec.outcomes[outcome]
    return "stopped"


def lidar_faults(file):
    for title, (keys, told) in FAULTS.items():
        scene = load_scene("arena", {"engine": "equations", "lidar": LIDAR | keys})
        with closing(build_world(scene)) as world:
            topics, told = RoverTopics(scene, world.spec), dict(told)
            options = options_of([file, *told.pop("flags", ())])
            ends = [piloted(options, world, topics, n, **told) for n in range(FAULTY_EPISODES)]
        show_endings(title, [Counter(ends)])


def export(client):
    runs = trained("arena", count=3)
    policies = {it.stored.plan.seed: runpy.run_path(it.export().file)["Policy"] for it in runs}
    for title, count, changes in [
        ("arena in ir-sim", EPISODES, {}),
        ("with the lidar 8 cm ahead, facing backwards", FEWER, {"mount": (0.08, 0.0, np.pi)}),
        ("among posts 3 to 5 cm thick", FEWER, {"keys": POSTS}),
    ]:
        show_endings(title, [endings(it, seed, count, **changes) for seed, it in policies.items()])
    show("among such posts in robosim, with 16 beams", runs, EPISODES, settings=POSTS)
    show_endings("straight at the goal, in ir-sim", [endings(Straight, FIRST_SEED, EPISODES)])
    lidar_faults(runs[0].export().file)
