"""What `robosim watch` asks of the controller's process."""

from dataclasses import dataclass, field
from pathlib import Path

from robosim.arrays import Data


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
    typed: bool = True  # False for a try from the page, whose keys are left over from others

    @property
    def is_run(self) -> bool:
        return (Path(self.source) / "run.json").is_file()
