"""A contest of 30 entrants, held twice: python benchmarks/contest.py

Among them are one that hangs, one that dies, one in C, and learners of 24 step sizes.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import robosim

EXAMPLES = Path(__file__).parents[1] / "examples"
LEARNER = (EXAMPLES / "first_learner.py").read_text("utf-8")
FAULTS = {"hangs": "import time; time.sleep(1e6)", "dies": "import os; os.abort()"}


def write_entrants(folder: Path) -> list[str]:
    for number in range(24):
        alpha = 0.5 * 0.7**number
        source = LEARNER.replace("self.alpha", repr(alpha))
        (folder / f"alpha-{alpha:.5f}.py").write_text(source, "utf-8")
    for name, fault in FAULTS.items():
        source = LEARNER.replace("        best =", f"        {fault}\n        best =", 1)
        (folder / f"{name}.py").write_text(source, "utf-8")
    subprocess.run(["cc", "-o", folder / "in-c", EXAMPLES / "q_learner.c"], check=True)
    return [str(folder), f"program:{folder / 'in-c'}", "q-learning", "dyna-q", "random"]


def main() -> None:
    settings, rankings = {"slip": 0.1, "step_limit": 50}, []
    with tempfile.TemporaryDirectory() as name:
        entrants = write_entrants(folder := Path(name))
        rules = {"steps": 4000, "seed": 0, "settings": settings, "time_limit": 60}
        for out in ("first", "second"):
            began = time.monotonic()
            result = robosim.contest("cliff", entrants, out=folder / out, **rules)
            print(f"{result}\n{time.monotonic() - began:.0f} s of {result.limit_seconds} s")
            rankings.append(result.ranking)
    print("The rankings are", "the same." if rankings[0] == rankings[1] else "different.")


if __name__ == "__main__":
    main()
