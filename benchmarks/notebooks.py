"""What a 3-D replay and `on_progress` cost, in CPU seconds of the process that asks for them.

Usage: python benchmarks/notebooks.py [RUN...]. With no runs, it trains a few briefly.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import robosim

SCENES = {"cliff": 8000, "arena": 20_000, "crowd": 20_000}  # with their steps
PAIRS = 5


def time_replay(run: robosim.Run, folder: Path) -> None:
    began = time.process_time()
    size = run.film(folder / "replay.html").path.stat().st_size
    print(f"{run.folder.name}: a replay takes {time.process_time() - began:.1f} s, {size:,} bytes")


def time_progress(copies: int, steps: int, folder: Path) -> None:
    def seconds(on_progress: object) -> float:
        began, out = time.process_time(), tempfile.mkdtemp(dir=folder)
        robosim.train("cliff", steps=steps, copies=copies, out=out, on_progress=on_progress)
        return time.process_time() - began

    ratios = [seconds(lambda *_: None) / seconds(None) for _ in range(PAIRS)]
    print(
        f"{copies} copies: on_progress multiplies the time by {statistics.median(ratios):.2f} "
        f"({min(ratios):.2f} to {max(ratios):.2f})"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        runs = [*map(robosim.load, sys.argv[1:])] or [
            robosim.train(scene, steps=steps, out=folder / scene) for scene, steps in SCENES.items()
        ]
        runs[0].film(folder / "replay.html")  # so that no figure includes the imports
        for run in runs:
            time_replay(run, folder)
        time_progress(1, 5000, folder)
        time_progress(256, 1_000_000, folder)
