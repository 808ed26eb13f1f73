"""Drives the product for tests: from Python through a real service, and from the command line."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import robosim as api
from robosim.cli.app import app
from robosim.phrasing import at_shell
from robosim.runs.folder import StoredRun

ROOT = Path(__file__).parent.parent
ROBOSIM = [sys.executable, "-P", "-m", "robosim"]
WINDOWS = sys.platform == "win32"

# Options for a process that is to be given a Ctrl-C: as if it had a terminal's window to itself.
APART = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"start_new_session": True}
CTRL_C = """
import ctypes, sys
console = ctypes.windll.kernel32
console.FreeConsole()
assert console.AttachConsole(int(sys.argv[1]))
console.SetConsoleCtrlHandler(None, True)  # spares this process
assert console.GenerateConsoleCtrlEvent(0, 0)
"""


def press_ctrl_c(process):
    """Interrupt a process that was started `APART`, and its children too, as a terminal does."""
    if process.poll() is not None:
        return
    if WINDOWS:
        subprocess.run([sys.executable, "-c", CTRL_C, str(process.pid)])
    else:
        os.killpg(process.pid, signal.SIGINT)


def train(client, scene, controller=None, seed=0, **keys):
    """Return the plan and the progress of a whole run. `keys` are as for --set."""
    with TemporaryDirectory() as out:
        run = api.train(
            scene, controller, seed=seed, settings=keys, out=out, connect=client.address
        )
    return run.stored.plan, run.stored.progress


def played(client, plan, progress, episodes, scene=None):
    """Return the results of a trained policy on test episodes."""
    run = api.Run(StoredRun(Path(), plan, progress), client.address)
    return run.evaluate(episodes, scene=scene).each


def robosim(*arguments, cwd=None, status=0, **options):
    """Run a command to its end, and check its exit status."""
    command = [*ROBOSIM, *map(str, arguments)]
    options.setdefault("timeout", 240)
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def robosim_json(*arguments, **options):
    return json.loads(robosim(*arguments, "--json", **options).stdout)


def here(*arguments):
    """Run a command in this process, which is quicker. Return its JSON, or let its error out."""
    with at_shell(), redirect_stdout(io.StringIO()) as printed:
        assert not app([*map(str, arguments), "--json"], standalone_mode=False)
    return json.loads(printed.getvalue())


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def wait_for(condition, seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value
