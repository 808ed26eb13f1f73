"""The baseline that shows how much the obstacles matter."""

from typing import Any

import numpy as np

from robosim.abstraction import Fields
from robosim.arrays import Floats
from robosim.errors import BadInput
from robosim.learning.controller import Context, Controller, View
from robosim.spec import Spec


class Straight(Controller):
    """Turns to face the goal and drives at it, blind to obstacles. It learns nothing."""

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "gamma", "epsilon"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.require("goal_bearing")
        if [field.name for field in self.spec.command] != ["speed", "turn_rate"]:
            raise BadInput(f"straight sends a speed and a turn rate; {self.spec.scene} takes none")
        self.fields = Fields(self.spec.observation)

    def act(self, view: View) -> Floats:
        return steer(self.fields.read(view.observation, "goal_bearing"), self.spec)


def steer(bearing: Floats, spec: Spec) -> Floats:
    """Return commands that turn towards a bearing, and drive once it is nearly ahead."""
    speed = np.where(np.abs(bearing) < 0.3, spec.command[0].high, 0.0)
    return np.column_stack([speed, 0.8 * bearing / spec.dt])
