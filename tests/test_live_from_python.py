"""`robosim.watch` and `robosim.serve`, and the other commands' calls, as a program uses them."""

import inspect
import subprocess
import sys

import psutil
import pytest
import typer
from driving import wait_for
from serving import alive
from visiting import Visitor

import robosim
from robosim.cli.app import app

LEFTIST = """
import robosim

class Leftist(robosim.Learner):
    def act(self, state, allowed):
        return 0

    def learn(self, step):
        pass

def lean(view):
    return view["angle"] + 0.3 * view["angular_velocity"]
"""
QUIET = {"port": 0, "browser": False, "report": False}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_command_has_a_call():
    methods = {"film": robosim.Run.film, "export": robosim.Run.export, "play": robosim.Run.play}
    commands = typer.main.get_command(app).commands
    calls = methods | {"eval": robosim.evaluate, "check-rig": robosim.check_rig}
    assert all(callable(calls.get(name) or getattr(robosim, name)) for name in commands)
    for name in ("watch", "serve"):
        options = [flag for flag in commands[name].params if flag.param_type_name == "option"]
        flags = {flag.opts[0][2:].replace("-", "_") for flag in options} - {"json", "set"}
        assert flags <= set(inspect.signature(getattr(robosim, name)).parameters)


def test_keys_and_the_node_are_written_from_python(tmp_path):
    assert robosim.keygen("keys", "ana").clients == ["keys/clients/ana"]
    assert "rclpy" in (tmp_path / robosim.node().node).read_text()


@pytest.mark.slow
def test_a_server_serves_within_its_limits_and_frees_its_port():
    with robosim.serve("tcp://127.0.0.1:0", max_worlds=1, watch=True, port=0, browser=False) as one:
        with robosim.connect(one.address, timeout=60) as client, Visitor(one.url) as visitor:
            assert client.open("cliff").reset()["state"] == [36]
            visitor.sees("on cliff")
            with pytest.raises(robosim.Refusal, match="limit of 1 worlds"):
                client.open("cliff")
        with pytest.raises(robosim.Failure, match="cannot listen"):
            robosim.serve(one.address)
    one.wait()
    with robosim.serve(one.address) as again:
        assert again.address == one.address


@pytest.mark.slow
def test_two_watches_at_once_learn_what_train_does(address, tmp_path, monkeypatch):
    flags, results = {"episodes": 30, "seed": 3, "connect": address}, []
    with (
        robosim.watch("maze", out="a", on_result=results.append, **flags, **QUIET) as maze,
        robosim.watch("cliff", "sarsa", steps=10**9, connect=address, **QUIET) as cliff,
    ):
        monkeypatch.chdir(tmp_path.parent)
        run = maze.wait()
        with Visitor(maze.url) as visitor:
            visitor.sees("Playing")
        with Visitor(cliff.url) as visitor:
            visitor.sees("mean of the last")
    assert run.folder == tmp_path / "a" and results == [maze.result]
    assert (run.q == robosim.train("maze", out=tmp_path / "b", **flags).q).all()
    assert not cliff.finished and cliff.run.steps == cliff.result.steps > 0


@pytest.mark.slow
def test_a_class_and_a_feature_from_a_module_are_learned_and_played(address, tmp_path, monkeypatch):
    (tmp_path / "leftist.py").write_text(LEFTIST)
    monkeypatch.syspath_prepend(tmp_path)
    from leftist import Leftist, lean

    settings = {"abstraction.axes": [{"feature": "lean", "edges": [0]}], "engine": "equations"}
    given = {"steps": 64, "settings": settings, "features": {"lean": lean}, "connect": address}
    with robosim.watch("cartpole", Leftist, **given, **QUIET) as live, Visitor(live.url) as visitor:
        assert set(live.wait().rollout()["action"]) == {0}
        visitor.sees("Playing")


@pytest.mark.parametrize("name", ["controller", "reward"])
def test_code_that_another_process_cannot_import_is_refused(name, address, tmp_path):
    class Local(robosim.Learner):
        def act(self, state, allowed):
            return 0

    code = {"controller": Local, "reward": lambda step: step.reward}[name]
    with pytest.raises(robosim.BadInput, match=f"{name}: .* a file of its own"):
        robosim.watch("cliff", connect=address, **{name: code})
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_controllers_error_is_raised_by_wait(address, tmp_path):
    (tmp_path / "late.py").write_text(LEFTIST.replace("pass", "raise ValueError('too late')"))
    with (
        pytest.raises(robosim.Failure, match=r"late\.py.*too late"),
        robosim.watch("cliff", tmp_path / "late.py", connect=address, **QUIET) as live,
    ):
        live.wait()


@pytest.mark.slow
def test_a_script_needs_no_guard_and_its_end_saves_the_run_and_leaves_nothing(tmp_path):
    script = f"""
import psutil, robosim, time
{LEFTIST}
server = robosim.serve("tcp://127.0.0.1:0")
try:
    robosim.watch("cliff", Leftist, connect=server.address)
except robosim.BadInput as error:
    print(error)
live = robosim.watch("cliff", steps=10**9, out="run", connect=server.address, **{QUIET})
while not live.run.steps:
    time.sleep(0.5)
print(*(child.pid for child in psutil.Process().children(recursive=True)))
"""
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, input="")
    refusal, children = done.stdout.splitlines()
    assert "a script, a notebook" in refusal and "Stopped and saved" in done.stderr
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    wait_for(lambda: not any(_alive(int(pid)) for pid in children.split()))


def _alive(pid):
    return psutil.pid_exists(pid) and alive(psutil.Process(pid))


@pytest.mark.slow
def test_a_notebook_gets_a_link_and_the_page_stays_between_cells(address):
    import nbclient
    from nbformat.v4 import new_code_cell, new_notebook

    sources = [
        f"import robosim; (live := robosim.watch('cliff', connect={address!r}, **{QUIET}))",
        "from urllib.request import build_opener, ProxyHandler\n"
        "build_opener(ProxyHandler({})).open(live.url).status",
        "live.stop(); live",
    ]
    notebook = new_notebook(cells=[*map(new_code_cell, sources)])
    nbclient.NotebookClient(notebook, timeout=600).execute()

    link, status, closed = (
        next(output["data"] for output in cell.outputs if "data" in output)
        for cell in notebook.cells
    )
    assert '<a href="http://127.0.0.1:' in link["text/html"]
    assert (status["text/plain"], closed["text/plain"]) == ("200", "<Watch closed>")
