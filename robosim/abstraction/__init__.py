"""From observations to table states, and back to words. Needs only numpy."""

from robosim.abstraction.declaration import Axis, Declaration, Field
from robosim.abstraction.fields import Fields
from robosim.abstraction.states import Abstraction

__all__ = ["Abstraction", "Axis", "Declaration", "Field", "Fields"]
