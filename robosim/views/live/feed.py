"""The viewer's line to one world in the service."""

from typing import Any

import msgspec

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.service.recording import Frame
from robosim.spec import Spec


class Feed:
    def __init__(self, client: Client, token: str, hold: bool) -> None:
        self._client, self.token = client, token
        self.released = 0  # steps that the service has let through
        self.until: int | None = 0 if hold else None
        self.parameters: dict[str, float] = {}  # changes that are yet to be sent
        self._edits: list[str] = []
        directed = self._ask("direct", until=self.until, scene=True)
        self.scene: Data = directed["scene"]
        self.released = directed["released"]
        reply = self._ask("follow", spec=True)
        self.spec, self.scenery = msgspec.convert(reply["spec"], Spec), reply["scenery"]
        self.first = Frame(-1, reply["look"], None) if reply["look"] is not None else None

    def allow(self, steps: int) -> None:
        """See that this many steps may follow those that have been taken."""
        self.until = max(self.until or 0, self.released + steps)

    def direct(self) -> Data | None:
        """Send the pace and any changes. Return the controller's insight, if there is a new one."""
        reply = self._ask("direct", until=self.until, parameters=self.parameters, edits=self._edits)
        self.released, self.parameters, self._edits = reply["released"], {}, []
        return reply["insight"]

    def frames(self, **which: Any) -> list[Frame]:
        reply = self._ask("follow", **which)
        return [Frame(*frame) for frame in reply["frames"]]

    def edit(self, change: Data, words: str, again: bool = False) -> Data:
        """Interfere with the first copy, and return how it now is. The run records the words."""
        reply = self._ask("edit", change=change, again=again)
        if reply["again"] and self.until is not None:
            self.until = max(self.until, self.released) + 1  # for the step that will not be taken
        self.scenery = reply["scenery"]
        if words and words not in self._edits:
            self._edits.append(words)
        return reply

    def _ask(self, op: str, **fields: Any) -> Data:
        return self._client.request({"op": op, "world": self.token, **fields})
