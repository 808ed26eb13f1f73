"""What watching costs: training at full speed with a page connected, against `robosim train`.

The page is a websocket that takes every message and draws nothing, which leaves the browser's own
drawing out of the measure. Usage: python benchmarks/watching.py [PAIRS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import viser
from websockets.sync.client import connect

SCENES = ("arena", "cartpole")
CAMERA = {  # a page counts as connected once it has said where its camera is
    **{"type": "ViewerCameraMessage", "wxyz": (1, 0, 0, 0), "position": (0, -5, 9)},
    **{"look_at": (0, 0, 0), "up_direction": (0, 0, 1), "fov": 1.0, "near": 0.1, "far": 99.0},
    **{"image_height": 720, "image_width": 1280},
}


def learn(scene: str, folder: Path, watched: bool) -> tuple[float, np.ndarray, int]:
    """Return the steps a second, the table, and the number of messages that the page took."""
    command = ["watch", "--port", "0"] if watched else ["train"]
    command += [scene, "--out", str(folder), "--no-report", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "robosim", *command], text=True, **pipes) as run:
        messages = 0
        if watched:
            line = next(it for it in run.stderr if "http://" in it)
            address = line.split()[-1].replace("http", "ws")
            protocols = [f"viser-v{viser.__version__}"]
            with connect(address, subprotocols=protocols, max_size=None, proxy=None) as page:
                page.send(msgspec.msgpack.encode(CAMERA))
                messages = sum(1 for _ in page)
        result = json.loads(run.communicate()[0])
    with np.load(folder / "policy.npz") as saved:
        tables = [saved[name].ravel() for name in sorted(saved) if name.split("/")[-1] == "q"]
    return result["steps"] / result["seconds"], np.concatenate(tables), messages


def main(pairs: int) -> None:
    print("| scene | steps/s unwatched | watched | median ratio | range | same table | messages |")
    print("|---|---|---|---|---|---|---|")
    for scene in SCENES:
        with tempfile.TemporaryDirectory() as place:
            runs = {False: [], True: []}
            for pair in range(pairs):
                for watched in (pair % 2 == 0, pair % 2 == 1):
                    runs[watched].append(learn(scene, Path(place, f"{pair}-{watched}"), watched))
        plain, shown = ([run[0] for run in runs[watched]] for watched in (False, True))
        ratios = np.divide(shown, plain)
        same = all(np.array_equal(run[1], runs[False][0][1]) for run in runs[True])
        print(
            f"| {scene} | {statistics.median(plain):,.0f} | {statistics.median(shown):,.0f} "
            f"| {np.median(ratios):.2f} | {ratios.min():.2f} to {ratios.max():.2f} "
            f"| {'yes' if same else 'NO'} | {runs[True][0][2]:,} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
