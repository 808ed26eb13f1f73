"""A pole on a cart: keep it up, or swing it up first."""

from robosim.plugins import lazy
from robosim.world.kind import Kind


class CartPole(Kind):
    """An inverted pendulum on a cart."""

    Scene = lazy("robosim.kinds.cartpole.scene:CartPoleScene")
    World = lazy("robosim.kinds.cartpole.world:CartPoleWorld")
    Looks = lazy("robosim.kinds.cartpole.looks:CartPoleLooks")
    Episode = lazy("robosim.kinds.cartpole.looks:CartPoleEpisode")
    editable = lazy("robosim.kinds.cartpole.looks:EDITABLE")
    deployment = lazy("robosim.kinds.cartpole.deployment:deployment")
    fitting = lazy("robosim.kinds.cartpole.fitting:functions")
    physical = True
