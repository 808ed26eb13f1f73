"""What the motors can do, by the wheels' joints, the drive's plug-in and ros2_control."""

import math
from xml.etree.ElementTree import Element

from robosim.kinds.rover.urdf.description import Limits
from robosim.kinds.rover.urdf.documents import number
from robosim.kinds.rover.urdf.drive import Drive
from robosim.kinds.rover.urdf.plugins import Plugins
from robosim.kinds.rover.urdf.reading import Reading

_GRAVITY = 9.81
_SPINS = (1, 100)  # rad/s; people write these two only because URDF demands a figure


def read_limits(robot: Element, drive: Drive, plugins: Plugins, mass: float) -> Limits:
    """Return the tightest believable figure for each limit."""
    joints = [wheel.link.joint for wheel in drive.fixed]
    spins = [spin for joint in joints for spin in _joint_limits(robot, joint, "velocity")]
    speeds = [spin * drive.radius for spin in spins if _SPINS[0] < spin < _SPINS[1]]
    speeds += plugins.figures(
        "max_linear_velocity", "max_velocity", "max_speed", "linear.x.max_velocity"
    )
    accelerations = plugins.figures(
        "wheel_acceleration",
        "max_wheel_acceleration",
        "max_linear_acceleration",
        "max_acceleration",
        "linear.x.max_acceleration",
    )
    turn_rates = plugins.figures("max_angular_velocity", "angular.z.max_velocity")
    turn_accelerations = plugins.figures("max_angular_acceleration", "angular.z.max_acceleration")
    efforts = [effort for joint in joints for effort in _joint_limits(robot, joint, "effort")]
    efforts += plugins.figures("torque", "wheel_torque", "max_wheel_torque")
    one_g = mass * _GRAVITY * drive.radius / 2  # the torque a side that would accelerate it at g
    return Limits(
        speed=_least(speeds, 0.03, 8),
        turn_rate=_least(turn_rates, 0.1, 20),
        acceleration=_least(accelerations, 0.05, 20),
        turn_acceleration=_least(turn_accelerations, 0.1, 100),
        torque=_least([effort * len(joints) / 2 for effort in efforts], one_g / 100, one_g * 10),
    )


def note_disagreements(drive: Drive, plugins: Plugins, reading: Reading) -> None:
    """Point out a plug-in's sizes that are not the robot's. They would spoil its odometry."""
    for what, measured, stated in (
        ("wheel radius", drive.radius, plugins.wheel_radii()),
        ("track", drive.track, plugins.figures("wheel_separation")),
    ):
        if stated and not math.isclose(stated[0], measured, rel_tol=0.03):
            reading.note(
                f"The drive's plug-in gives a {what} of {stated[0]:.3g} m; "
                f"the geometry's {measured:.3g} m is used"
            )


def _joint_limits(robot: Element, joint: Element, quantity: str) -> list[float]:
    texts = [limit.get(quantity) for limit in joint.findall("limit")]
    for controlled in robot.findall("ros2_control/joint"):
        if controlled.get("name") == joint.get("name"):
            path = f"command_interface[@name='{quantity}']/param[@name='max']"
            texts.append(controlled.findtext(path))
    return [value for text in texts if (value := number(text))]


def _least(figures: list[float], lowest: float, highest: float) -> float | None:
    return min((figure for figure in figures if lowest <= figure <= highest), default=None)
