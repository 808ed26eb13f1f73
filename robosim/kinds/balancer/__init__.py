"""An inverted pendulum on two wheels, with a lidar."""

from robosim.plugins import lazy
from robosim.world.kind import Kind


class Balancer(Kind):
    """A robot that balances on two wheels, by their torque alone."""

    Scene = lazy("robosim.kinds.balancer.scene:BalancerScene")
    World = lazy("robosim.kinds.balancer.world:BalancerWorld")
    Looks = lazy("robosim.kinds.balancer.looks:BalancerLooks")
    Episode = lazy("robosim.kinds.balancer.looks:BalancerEpisode")
    editable = lazy("robosim.kinds.balancer.looks:EDITABLE")
    Editor = lazy("robosim.world.floor_looks:FloorEditor")
    fitting = lazy("robosim.kinds.balancer.fitting:functions")
    physical = True
