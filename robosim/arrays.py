"""Names for the arrays that pass between packages. The first axis is usually the copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Image = NDArray[np.uint8]
Array = NDArray[Any]
Data = dict[str, Any]  # a message, or a table of a TOML file
