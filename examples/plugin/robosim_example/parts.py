"""A rover's body, a task and a feature. roam.toml uses all three."""

import numpy as np

import robosim


class Unicycle(robosim.Robot):
    """Takes any speed and turn rate at once.

    A robot keeps `motion` true and returns its path, along which the world tests its footprint.
    One that cannot turn on the spot sets `spins = False`. With a bumper fitted it would have to
    stop at `self.obstacles` by itself; this one would drive through them.
    """

    def __init__(self, scene, copies, obstacles, streams):
        super().__init__(scene, copies, obstacles, streams)
        self.wheels = np.zeros((copies, 2))

    def reset(self, copies, poses):
        super().reset(copies, poses)
        self.wheels[copies] = 0

    def drive(self, command):
        start, (metres, turn) = self.motion[:, :3].copy(), self.scene.dt * command.T
        course = start[:, 2] + turn / 2
        end = start + np.column_stack([metres * np.cos(course), metres * np.sin(course), turn])
        self.motion[:, :5] = np.column_stack([end, command])
        self.motion[:, 2] = (end[:, 2] + np.pi) % (2 * np.pi) - np.pi
        track = self.scene.robot.sizes[1]
        self.wheels += metres[:, None] + np.outer(turn, [-track / 2, track / 2])
        return np.stack([start, end], axis=1)

    def rolled(self, copies):
        return self.wheels[copies]


class Roam(robosim.Task):
    """Drive some way without touching anything.

    A step has each copy's true `motion`, its `progress` towards the goal, its `travel` forwards,
    its `gap` to the nearest thing, and whether it `touched` anything or `arrived`.
    """

    class Keys(robosim.Record):
        metres: robosim.Positive = 3.0  # how far it must drive

    def __init__(self, keys, scene, copies):
        super().__init__(keys, scene, copies)
        self.driven = np.zeros(copies)

    def reset(self, copies):
        self.driven[copies] = 0

    def judge(self, step):
        self.driven += step.travel
        endings = [step.touched, self.driven >= self.keys.metres]
        outcome = np.select(endings, [robosim.COLLISION, robosim.GOAL], robosim.RUNNING)
        return 10 * step.travel - 20 * step.touched, outcome


class SwingKeys(robosim.Record):
    seconds: robosim.Positive = 1.0  # how far ahead it looks; an axis gives this in its `keys`


def swing(axis, fields):
    """How far the robot will turn, if it goes on as it is."""
    seconds = SwingKeys(**axis.keys).seconds
    most = seconds * fields["turn_rate"].high
    return robosim.Feature(
        lambda seen: seconds * fields.read(seen, "turn_rate"), "rad", -most, most, odd=True
    )


swing.Keys = SwingKeys
