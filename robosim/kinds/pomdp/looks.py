"""A belief's columns carry the names of the hidden states."""

from robosim.world.plain_looks import PlainLooks


class PomdpLooks(PlainLooks):
    def hidden_states(self) -> list[str]:
        return self.scenery["hidden_states"]
