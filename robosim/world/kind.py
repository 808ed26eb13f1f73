"""A kind of world: all that the rest of robosim knows of rovers, grids and the others."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar

from robosim import plugins
from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.world.scene import Scene


class Kind:
    """The parts of one kind of world. Only `Scene` and `World` are needed.

    Name a subclass under the entry points `robosim.kinds`. Anything that is slow to import may be
    given as `plugins.lazy("module:name")`.
    """

    Scene: ClassVar[type[Scene]]  # its keys
    World: ClassVar[Any]  # is given the scene to play, the scene as written, and the copies
    # For a scene that is one real body. In place of the copies, it is given the worker's `Body`.
    BodyWorld: ClassVar[Any] = None
    Looks: ClassVar[Any] = plugins.lazy("robosim.world.looks:PlainLooks")  # how it is drawn
    Episode: ClassVar[Any] = plugins.lazy("robosim.world.episode:Episode")  # what `record` writes
    Topics: ClassVar[Any] = None  # its ROS 2 messages, if it has any
    editable: ClassVar[Any] = ()  # an `Editable` for each scene key that the page may change
    Editor: ClassVar[Any] = plugins.lazy("robosim.world.looks:Editor")  # turns edits into keys
    fitting: ClassVar[Any] = {}  # the `FittingFunctions` that a scene's `[fit]` may name
    scenes: ClassVar[dict[str, Data]] = {}  # those that come with it, by name
    # By a file's suffix, what reads it and returns what a scene file would hold.
    readers: ClassVar[dict[str, Callable[[Path], Data]]] = {}
    # By the names of two kinds, what turns a scene of the first into the keys of the second.
    conversions: ClassVar[dict[tuple[str, str], Callable[[Any], Data]]] = {}
    physical: ClassVar[bool] = False  # it has bodies, which are worth loading ahead of need
    game: ClassVar[Any] = None  # if a person can play it against a run, the module of its rules
    # What takes a scene and its spec, and returns the `Deployment` for an exported policy.
    deployment: ClassVar[Any] = None

    @classmethod
    def named(cls, name: str) -> Data | None:
        """Return the keys of the scene that a name stands for, if it is this kind's."""
        return cls.scenes.get(name)

    @classmethod
    def offered(cls) -> Iterable[str]:
        """Return the names that a service lists."""
        return cls.scenes

    @classmethod
    def typed(cls, name: str) -> None:
        """Note that a person gave this name, and not a file or a client."""

    @classmethod
    def admit(cls, scene: Any) -> None:
        """Raise BadInput for a scene that a service must not open for a client."""

    @classmethod
    def embedded(cls, base: Data, over: Data, folder: Path) -> tuple[Data, Data]:
        """Read the files that the keys `over` name, before they are laid on the keys `base`."""
        return base, over

    @classmethod
    def reconciled(cls, base: Data, over: Data) -> tuple[Data, Data]:
        """Refuse any of the keys `over` that another would override, before they meet `base`."""
        return base, over

    @classmethod
    def adapted(cls, trained: Any, scene: Any) -> Any:
        """Return a scene made fit for a policy from another, where that takes more than its keys.

        The kinds of both scenes are asked. Raise BadInput if the policy cannot play there.
        """
        return None


def kind_named(name: object) -> type[Kind]:
    if name is None:
        raise BadInput(
            'a scene starts from another, as in extends = "arena", or names its kind: '
            + ", ".join(plugins.names("kind"))
        )
    return plugins.load("kind", str(name), Kind)


def kinds() -> dict[str, type[Kind]]:
    return dict(plugins.working("kind", Kind))
