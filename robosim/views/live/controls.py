"""Carries what people do on the page to the viewer's own thread, checked on the way."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from robosim.checking import checked
from robosim.errors import about, unknown

MOST_WAITING = 200


class Controls:
    """viser enforces none of a control's limits, and calls back from a thread of its own."""

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], object]] = deque(maxlen=MOST_WAITING)

    def later(self, act: Callable[[Any], object]) -> Any:
        """Return a callback that queues its event for `act`."""

        async def callback(event: Any) -> None:
            self._waiting.append(partial(act, event))

        return callback

    def on_click(self, button: Any, act: Callable[[], object]) -> None:
        button.on_click(self.later(lambda _: act()))

    def on_value(self, handle: Any, kind: Any, act: Callable[[Any], object]) -> None:
        """Act on values of this kind that a person gives, but not on those that we set."""

        def check(value: Any) -> None:
            with about(handle.label):
                value = checked(value, kind)
                if value not in getattr(handle, "options", [value]):
                    raise unknown("choice", value, handle.options)
            act(value)

        async def callback(event: Any) -> None:
            if event.client_id is not None:
                self._waiting.append(partial(check, handle.value))

        (handle.on_click if hasattr(handle, "on_click") else handle.on_update)(callback)

    def take(self) -> list[Callable[[], object]]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]
