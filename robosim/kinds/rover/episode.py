"""A rover's episode, with where it truly was."""

import numpy as np

from robosim.world.episode import Episode, Signal

POSE = {"x": "m", "y": "m", "heading": "rad"}


class RoverEpisode(Episode):
    def hidden(self) -> list[Signal]:
        poses = np.array([look["pose"] for look in self.looks]).T
        return [
            Signal(f"true_{name}", POSE[name], it) for name, it in zip(POSE, poses, strict=True)
        ]

    def plotted(self) -> list[Signal]:
        """A path is better seen in a report or a film, and commands say what actions mean."""
        left_out = {*POSE, "movers", "reward", *["action"] * (self.commands() is not None)}
        return [it for it in super().plotted() if it.name not in left_out]
