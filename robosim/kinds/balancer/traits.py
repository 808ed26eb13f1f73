"""What a balancer's world tells a controller about itself."""

from itertools import product

from robosim.abstraction import Field
from robosim.kinds.balancer.linear_model import linear_model
from robosim.kinds.balancer.scene import BalancerScene
from robosim.kinds.balancer.senses import Senses
from robosim.world.timing import steps_in
from robosim.world.world import Traits

ERRORS = {"mean_speed_error": "m/s", "mean_turn_error": "rad/s"}  # the figures, with no goal
TRIPS = {"mean_speed": "m/s", "path_ratio": ""}  # and with one


def traits_of(scene: BalancerScene, senses: Senses) -> Traits:
    drives, steers = scene.torques.levels()
    pairs, most, has_goal = list(product(drives, steers)), scene.robot.torque, scene.goal != "none"
    return Traits(
        observation=senses.fields,
        action_names=tuple(f"drive {drive:g} steer {steer:g}" for drive, steer in pairs),
        action_mirror=tuple(pairs.index((drive, -steer)) for drive, steer in pairs),
        command=tuple(Field(f"{side}_torque", "N·m", -most, most) for side in ("left", "right")),
        dt=scene.dt,
        step_limit=steps_in(scene.time_limit, scene.dt),
        successes=("goal",) if has_goal else ("time-out",),
        figures=TRIPS if has_goal else ERRORS,
        details={
            "drives": drives,
            "steers": steers,
            "torques": [[most * (drive - steer), most * (drive + steer)] for drive, steer in pairs],
            "arrows": {  # the actions for the keys of a person who drives it
                "↑": pairs.index((drives[-1], 0)),
                "↓": pairs.index((drives[0], 0)),
                "←": pairs.index((0, steers[-1])),
                "→": pairs.index((0, steers[0])),
            },
            "goal_radius": scene.goal_radius,
            "linear_model": linear_model(scene),
        },
    )
