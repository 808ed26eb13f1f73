"""Wiring up a real pendulum: a sketch for its board, a check of it, and a rehearsal."""

import atexit
import math
import time
from importlib.resources import files
from textwrap import fill
from typing import Any

from robosim.api.arguments import Place, Settings, keys_from, path_of, refuse_keys, typed, whole
from robosim.api.console import Stoppable, columns, say
from robosim.api.results import Result
from robosim.arrays import Data
from robosim.client.processes import Child
from robosim.device.checkup import Checkup, Expected, Findings
from robosim.device.link import Link
from robosim.errors import BadInput
from robosim.phrasing import phrased
from robosim.runs.writing import write_with_folders
from robosim.world.loader import load_scene, with_keys
from robosim.world.scene import Scene

WARNING_TIME = 3  # seconds between the warning and the start of a check
GENTLE = 0.5  # the most of its drive that a check uses, unless `max_drive` is set
WIDTH = 100


def sketch(out: Place = "pendulum") -> Result:
    """Write the Arduino sketch into a folder of its own name, as Arduino's editor wants it.

    It never replaces a different file, which will hold a user's own constants.
    """
    folder, source = path_of(out), (files("robosim.device") / "pendulum.ino").read_bytes()
    path = folder if folder.suffix == ".ino" else folder / f"{folder.resolve().name}.ino"
    if path.exists() and not (path.is_file() and path.read_bytes() == source):
        raise BadInput(f"--out {out}: {path} exists already, and differs; remove it, or rename it")
    write_with_folders(path, source)
    words = f"The sketch is in {path}. Set the constants at its top, and upload it to an Uno."
    return Result({"sketch": str(path)}, words)


def check_rig(scene: Place | Scene, device: str, *, settings: Settings = None) -> Result:
    """Move a real rig gently, and say what is wrong with it, as `robosim check-rig` does."""
    rig = _pendulum_of(scene, keys := keys_from(settings))
    max_drive = rig.max_drive if "max_drive" in keys else min(rig.max_drive, GENTLE)
    if math.cos(rig.start[2]) > -0.99:
        raise BadInput(
            f"{rig.name}: the check needs the pole to hang, so give a scene that starts that way, "
            "such as lab-swingup or furuta"
        )
    expected = Expected(rig.base.name, rig.base.unit, rig.limit, rig.lever, rig.dt, rig.gravity)
    with Link(device, rig.baud, on_comment=lambda words: say(f"The rig says: {words}")) as link:
        say(
            f"The rig will move. In {WARNING_TIME} s it is reset, and then its {expected.base} is "
            f"shaken for a few seconds, at up to {max_drive:.0%} of its drive. Ctrl-C stops it."
        )
        time.sleep(WARNING_TIME)
        found = Checkup(link, expected, max_drive).run()
    problems = [{"name": name, "words": words} for name, words in found.problems.items()]
    data = {"passed": not problems, "problems": problems, **found.figures}
    return Result(data, _report(found, expected))


def _report(found: Findings, rig: Expected) -> str:
    forms = {
        "rate": lambda rate: f"{rate:.1f} ticks a second",
        "jitter": lambda seconds: f"{1000 * seconds:.1f} ms",
        "missed": lambda share: f"{share:.1%} of the ticks",
        "pole_zero": lambda angle: f"{abs(math.degrees(angle)):.1f}° off",
        "drive": lambda share: f"{share:.0%} was used",
        "delay": lambda seconds: f"{1000 * seconds:.0f} ms",
        "scale": lambda ratio: f"the pole's is {ratio:.2f} times the {rig.base}'s",
    }
    rows = [
        (name.replace("_", " "), form(found.figures[name]))
        for name, form in forms.items()
        if name in found.figures
    ]
    paragraphs = [
        fill(words, WIDTH, initial_indent=f"{number}. ", subsequent_indent="   ")
        for number, words in enumerate(found.problems.values(), 1)
    ] or ["The check found nothing wrong."]
    if "scale" in found.figures:
        measure = "10 cm of the track" if rig.base == "cart" else "a quarter turn of the arm"
        unknown = (
            "The check can only compare the two scales with each other, so try them by hand: half "
            f"a turn of the pole is 3.14, and {measure} is {0.1 if rig.base == 'cart' else 1.57}. "
            f"Nor can it see whether there is room to stop beyond ±{rig.limit:g} {rig.unit}."
        )
        paragraphs.append(fill(unknown, WIDTH))
    return "\n\n".join([columns(rows), *paragraphs]).lstrip("\n")


def rehearse(
    scene: Place | Scene, *, port: int = 7000, seed: int = 0, settings: Settings = None
) -> "Rehearsal":
    """Offer a simulated pendulum as a device, from a process of its own. Return once it is ready.

    The arguments are the flags of `robosim rehearse`.
    """
    refuse_keys(keys := keys_from(settings), ("baud", "max_drive"), "that is for the host to set")
    rig = _pendulum_of(scene, keys).simulated()
    arguments = rig, whole("seed", seed), whole("port", port, 0, 65535)
    return Rehearsal(Child("robosim.device.rehearsal:stand_in", *arguments))


class Rehearsal(Stoppable):
    """A simulated device, which runs until it is stopped, its `with` block ends, or Python does."""

    def __init__(self, child: Child) -> None:
        self._child = child
        try:
            socket, *terminals = child.expect(list)
        except BaseException:
            child.close()
            raise
        self.device: str = socket
        self.terminal: str | None = terminals[0] if terminals else None  # Windows has none
        atexit.register(self.stop)

    def wait(self) -> None:
        """Wait until Ctrl-C, or raise the failure that ended the rig."""
        self._child.expect(type(None))

    def stop(self) -> None:
        self._child.close()
        atexit.unregister(self.stop)

    def __repr__(self) -> str:
        terminal = f", or --device {self.terminal}" if self.terminal else ""
        return phrased(f"A simulated rig is at --device {self.device}{terminal}")


def _pendulum_of(source: Place | Scene, keys: Data) -> Any:
    source = typed(source)
    unread = "train", "controller", "abstraction", "abstractions", "reward", "time_limit"
    refuse_keys(keys, (*unread, "rise_time", "angle_limit"), "here the rig has no task to learn")
    scene = load_scene(source, keys) if isinstance(source, str) else with_keys(source, keys)
    if not hasattr(scene, "lever"):
        raise BadInput(
            f"{scene.name}: a device is a cart-pole or a rotary pendulum, and this is a "
            f"{scene.kind} scene; try lab-swingup or furuta"
        )
    return scene
