"""What `robosim watch` asks of the controller's process."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from robosim.arrays import Data
from robosim.world.stored import is_run


@dataclass(frozen=True)
class Trial:
    source: str  # a scene, or a run
    controller: str | None = None
    keys: Data = field(default_factory=dict)  # as from --set
    seed: int | None = None
    out: Path | None = None
    resume: bool = False
    report: bool = True
    reuse: Path | None = None
    connect: str | None = None  # the service's address, unless it is a private one
    typed: bool = True  # False for a try from the page, whose keys are left over from others
    number: int = 1  # of the try; 0 for a process that only plays another's result

    @property
    def is_run(self) -> bool:
        return is_run(Path(self.source))

    def again(self) -> "Trial":
        """Return the same, as a new run that the page asks for."""
        return replace(self, out=None, resume=False, reuse=None, typed=False, number=1)
