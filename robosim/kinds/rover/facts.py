"""What `show` says of a rover's robot and map."""

import math

from robosim.arrays import Data
from robosim.kinds.rover.robots.chassis import Chassis
from robosim.kinds.rover.scene import RoverScene
from robosim.world.randomisation import highest


def facts_of(scene: RoverScene, chassis: Chassis) -> Data:
    """A number that is drawn for each episode is given at its highest."""
    robot, lidar = scene.robot, scene.lidar
    numbers = {
        "wheel_radius": chassis.wheel_radius,
        "track": chassis.track,
        "radius": robot.radius,
        "mass": robot.mass or chassis.mass,
        "torque": robot.torque or chassis.default_torque(robot),
        "speed": robot.speed,
        "turn_rate": robot.turn_rate,
        "acceleration": robot.acceleration,
        "braking": scene.braking,
        "turn_acceleration": robot.turn_acceleration,
    }
    if chassis.wheelbase:
        tightest = 1 / chassis.tightest_curvature(robot.steering)
        numbers |= {"wheelbase": chassis.wheelbase, "turning_radius": tightest}
    facts: Data = {"engine": scene.engine, "drive": robot.drive}
    facts |= {key: float(f"{highest(number):.4g}") for key, number in numbers.items()}
    facts["footprint"] = f"{len(robot.footprint)} corners" if robot.footprint else "a disc"
    facts["lidar"] = (
        f"{lidar.beams} beams over {math.degrees(min(lidar.field_of_view, math.tau)):.0f}°, from "
        f"{lidar.min_range:.3g} to {lidar.range:.3g} m, at x {lidar.mount[0]:.3g}, "
        f"y {lidar.mount[1]:.3g}, turned by {math.degrees(lidar.mount[2]):.0f}°"
    )
    if lidar.upside_down:
        facts["lidar"] += ", upside down"
    if lidar.view_centre:
        facts["lidar"] += f", so that it looks towards {math.degrees(lidar.facing()):.0f}°"
    if robot.urdf:
        if robot.urdf.front is not None:  # an older run does not say
            facts["front"] = round(robot.urdf.front, 6)
        facts["notes"] = list(robot.urdf.notes)
    return facts | (scene.map.counts() if scene.map else {})
