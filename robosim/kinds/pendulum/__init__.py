"""Inverted pendulums, on a cart or on a rotary arm: keep the pole up, or swing it up first."""

from robosim.arrays import Data
from robosim.plugins import lazy
from robosim.world.kind import Kind


class Pendulum(Kind):
    """What the two rigs share."""

    World = lazy("robosim.kinds.pendulum.world:PendulumWorld")
    BodyWorld = lazy("robosim.kinds.pendulum.device:DevicePendulum")
    deployment = lazy("robosim.kinds.pendulum.deployment:deployment")
    Editor = lazy("robosim.kinds.pendulum.looks:PendulumEditor")
    physical = True

    @classmethod
    def reconciled(cls, base: Data, over: Data) -> tuple[Data, Data]:
        """Leave an inherited abstraction behind if encoders take away the speeds that it cuts."""
        if over.get("encoders") and not base.get("encoders"):
            base = {key: value for key, value in base.items() if key != "abstraction"}
        return base, over


class CartPole(Pendulum):
    """An inverted pendulum on a cart."""

    Scene = lazy("robosim.kinds.pendulum.scene:CartPoleScene")
    Looks = lazy("robosim.kinds.pendulum.looks:CartPoleLooks")
    Episode = lazy("robosim.kinds.pendulum.looks:CartPoleEpisode")
    editable = lazy("robosim.kinds.pendulum.looks:CART_EDITABLE")
    fitting = lazy("robosim.kinds.pendulum.fitting:functions")


class Furuta(Pendulum):
    """An inverted pendulum on the end of a rotary arm."""

    Scene = lazy("robosim.kinds.pendulum.scene:FurutaScene")
    Looks = lazy("robosim.kinds.pendulum.looks:FurutaLooks")
    Episode = lazy("robosim.kinds.pendulum.looks:FurutaEpisode")
    editable = lazy("robosim.kinds.pendulum.looks:FURUTA_EDITABLE")
