"""Pictures of a Gymnasium environment, by its own renderer.

A picture takes hundreds of times as long as a step, and few steps are ever seen. So a world's look
holds only the episode's seed and its actions so far. When a view wants a picture, another copy of
the environment plays those actions again, and renders the result. That copy has a process of its
own, where it cannot disturb what learns, open a window, or crash the view.
"""

import os
import threading
import weakref
from typing import Self

import gymnasium
import numpy as np
from PIL import Image as Pillow

from robosim.arrays import Data, Image
from robosim.client.processes import Child, Link
from robosim.errors import BadInput, Failure
from robosim.kinds.gymnasium import GymnasiumScene
from robosim.kinds.gymnasium.environments import made, registered
from robosim.kinds.gymnasium.spaces import ActionSet, holdable, numbers_in

MODE = "rgb_array"
LARGEST_SIDE = 900  # pixels
HEADLESS: Data = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


class Renderer:
    """Draws one scene's looks. Its process starts at the first picture, and ends when it does."""

    _in_use: "weakref.WeakValueDictionary[str, Self]" = weakref.WeakValueDictionary()

    def __init__(self, scene: GymnasiumScene) -> None:
        self._scene, self._lock = scene, threading.Lock()
        self._child: Child | None = None
        self.fault = ""  # why it has given up, if it has

    @classmethod
    def of(cls, scene: GymnasiumScene) -> Self:
        """Return the renderer that all of this process's views of an environment share."""
        return cls._in_use.setdefault(
            f"{os.getpid()} {scene.environment} {scene.options}", cls(scene)
        )

    def picture(self, look: Data) -> Image | None:
        """Return the picture of a look, or None once there is a `fault`."""
        with self._lock:
            if self.fault:
                return None
            if not self._child:
                self._child = Child(f"{__name__}:serve", self._scene, **HEADLESS)
                weakref.finalize(self, self._child.close)
            self._child.send(look)
            try:
                return self._child.expect(np.ndarray)
            except Failure as error:
                self.fault = str(error)
                return None


def serve(link: Link, scene: GymnasiumScene) -> None:
    """Answer each look with its picture. An episode starts again only if the look is not ahead."""
    registered(scene.environment)
    env = made(scene, render_mode=MODE)
    space, controls = holdable(env.observation_space), ActionSet(env.action_space, levels=2)
    seed, played = None, np.empty(0)
    while isinstance(look := link.receive(), dict):
        actions = np.asarray(look["actions"])
        if look["seed"] != seed or not np.array_equal(played, actions[: len(played)]):
            seed, played = look["seed"], actions[:0]
            observation, _ = env.reset(seed=seed)
        for action in controls.actions(actions[len(played) :]):
            observation, *_ = env.step(action)
        played = actions
        if not np.allclose(numbers_in(space, [observation])[0], look["observation"]):
            raise BadInput(
                "it does not repeat an episode from its seed. It should take all its random "
                "numbers from self.np_random"
            )
        link.send(_rendered(env))


def _rendered(env: gymnasium.Env) -> Image:
    try:
        pixels = env.render()
    except Exception as error:  # Gymnasium's own message names a package that is missing
        raise BadInput(f"its renderer failed: {error}") from None
    if not (isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8 and pixels.size):
        raise BadInput("its render() does not return an array of bytes")
    picture = Pillow.fromarray(pixels).convert("RGB")
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return np.asarray(picture)
