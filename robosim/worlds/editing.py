from typing import Any


def edit_floor(world: Any, copy: int, change: Any) -> None: ...
