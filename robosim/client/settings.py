"""Settings as people write them in Python, made into the plain data that a scene file holds."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): plain(it) for key, it in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(it) for it in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, msgspec.Struct):
        return plain(msgspec.to_builtins(value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
