"""What an exported policy must know to drive a rover."""

import numpy as np

from robosim import plugins
from robosim.kinds.rover.driving import SteadyMotions
from robosim.kinds.rover.scene import RoverScene
from robosim.spec import Spec
from robosim.world.deployment import Deployment, NoUndoing
from robosim.world.randomisation import highest


def deployment(scene: RoverScene, spec: Spec) -> Deployment:
    if scene.cell_moves:  # these steer by a pose, and not by a scan
        return Deployment()
    spins = plugins.load("robot", scene.robot.drive).spins
    driver = SteadyMotions(scene, spins)
    after, mask = driver.allowed(driver.commands[None]), None
    if after is not None:
        mask = NoUndoing(np.array(after), max(1, highest(scene.delay)) if spins else 1)
    lidar, described = scene.lidar, scene.robot.urdf and scene.robot.urdf.lidar
    return Deployment(
        driver.commands,
        mask,
        lidar.mount,
        scene.goal_radius,
        upside_down=lidar.upside_down,
        mount_from_file=bool(described and described.mount == lidar.mount),
    )
