"""A kind of world: tilt a beam until the ball on it comes to rest in the middle."""

from typing import Annotated

import numpy as np
from msgspec import Meta

import robosim
from robosim import Advance, Editable, Field, Group, Label, Solid, Traits, Viewpoint, palette

DT, END = 0.1, 1.0  # seconds in a step, and metres from the pivot to each end
NEAR, SLOW = 0.1, 0.1  # m and m/s: the goal
ROLLING = 5 / 7  # a solid ball's share of the acceleration of a sliding one
SERVO = 0.7  # the share of the way to the chosen tilt that the beam goes in a step


class BeamScene(robosim.Scene):
    gravity: Annotated[float, Meta(ge=0.1, le=30)] = 9.8  # m/s²
    tilt: Annotated[float, Meta(ge=0.01, le=0.5)] = 0.12  # the steepest, in radians
    fall: robosim.Real = -10.0  # the reward for dropping the ball


class Nudge(robosim.Record):
    nudge: Annotated[float, Meta(ge=-1, le=1)]  # m/s


class BeamWorld(robosim.World):
    def __init__(self, scene, test, copies):
        traits = Traits(
            observation=(
                Field("position", "m", -END, END, odd=True),
                Field("velocity", "m/s", -10, 10, odd=True),
                Field("tilt", "rad", -scene.tilt, scene.tilt, odd=True),
            ),
            action_names=("tilt left", "level", "tilt right"),
            action_mirror=(2, 1, 0),
            dt=DT,
            step_limit=150,
        )
        super().__init__(scene, copies, traits)
        self.scene, self.test = scene, test
        self.state = np.zeros((copies, 3))

    def begin(self, copies):
        side, distance = self.streams.uniform(2, copies).T
        self.state[copies] = 0
        self.state[copies, 0] = np.sign(side - 0.5) * (0.4 + 0.5 * distance) * END
        return self.state[copies]

    def advance(self, control):
        position, velocity, tilt = self.state.T
        tilt += SERVO * ((control - 1) * self.scene.tilt - tilt)
        velocity += DT * ROLLING * self.scene.gravity * np.sin(tilt)
        position += DT * velocity
        fell, rests = abs(position) > END, (abs(position) < NEAR) & (abs(velocity) < SLOW)
        outcome = np.select([fell, rests], [robosim.FALL, robosim.GOAL], robosim.RUNNING)
        pay = rests - DT * abs(position)
        reward, test_reward = pay + self.scene.fall * fell, pay + self.test.fall * fell
        return Advance(self.state.copy(), reward, test_reward, outcome)

    def look(self, copy):
        position, _, tilt = self.state[copy].tolist()
        return {"position": position, "tilt": tilt}

    def edit(self, copy, change):
        self.state[copy, 1] += robosim.checked(change, Nudge).nudge


class BeamLooks(robosim.Looks):
    viewpoint, speed = Viewpoint((-0.6, -5.0, 1.9), (0.0, 0.0, 0.45)), 1.0
    key = "The ball must come to rest on the green band."
    buttons = ("Nudge the ball left", "Nudge the ball right")

    def fixed(self):
        post, axle = (0.14, 0.05, 0.6), robosim.rotation(roll=np.pi / 2)
        return {
            "table": Solid("box", (2.9, 1.1, 0.06), palette.FLOOR, (0, 0, -0.032)),
            "posts": [Solid("box", post, palette.WALL, (0, y, 0.3)) for y in (-0.15, 0.15)],
            "axle": Solid("cylinder", (0.06, 0.06, 0.4), palette.DARK, (0, 0, 0.55), axle),
        }

    def draw(self, now):
        colour = now.ending[1] if now.ending else palette.GOAL
        beam = {
            "plank": Solid("box", (2 * END, 0.22, 0.05), palette.START),
            "band": Solid("box", (2 * NEAR, 0.23, 0.06), palette.SUCCESS),
            "ball": Solid("sphere", (0.2, 0.2, 0.2), colour, (now.look["position"], 0, 0.125)),
        }
        return {
            "beam": Group(beam, (0, 0, 0.6), robosim.rotation(pitch=now.look["tilt"])),
            "ending": Label(now.ending[0], (0, 0, 1.0)) if now.ending else None,
        }

    def curve(self, looks):
        return "position (m)", np.array([look["position"] for look in looks])

    def pressed(self, button, look):
        return {"nudge": 0.4 if button.endswith("right") else -0.4}, "nudged the ball"


class Beam(robosim.Kind):
    """A ball on a beam that tilts."""

    Scene, World, Looks = BeamScene, BeamWorld, BeamLooks
    editable = (Editable("gravity", "Gravity, m/s²", 0.1, 30),)
    scenes = {
        "beam": {
            "description": "Tilt a beam until its ball rests in the middle.",
            "abstraction": {
                "mirror": True,
                "axes": [
                    {"feature": "position", "edges": [-0.7, -0.4, -0.2, -0.1, 0.1, 0.2, 0.4, 0.7]},
                    {"feature": "velocity", "edges": [-0.6, -0.3, -0.1, 0.0, 0.1, 0.3, 0.6]},
                ],
            },
            "train": {
                "steps": 60_000,
                "copies": 32,
                "gamma": 0.9,
                "epsilon": 0.2,
                "alpha": {"start": 0.3, "visits": 30},
            },
        }
    }
