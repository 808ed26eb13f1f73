"""The example notebook, from a bare Python, and the live view in a cell."""

import http.client
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
from driving import ROOT

import robosim

NOTEBOOK = ROOT / "examples" / "notebook.ipynb"
PROXY = "https://8080-kernel.colab.example"


def python_3_12():
    """Return the first on PATH that runs. pyenv's stand-ins run only if told the version."""
    for folder in os.get_exec_path():
        if program := shutil.which("python3.12", path=folder):
            asking = [program, "-c", "import sys; print(sys.executable)"]
            variables = os.environ | {"PYENV_VERSION": "3.12"}
            if found := subprocess.run(
                asking, capture_output=True, text=True, env=variables
            ).stdout:
                return found.strip()
    return pytest.skip("there is no python3.12 on PATH")


def shown(cell, form):
    return "".join(output.get("data", {}).get(form, "") for output in cell.outputs)


def test_the_notebook_is_kept_without_outputs():
    cells = json.loads(NOTEBOOK.read_text("utf-8"))["cells"]

    assert cells and not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.slow
@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="this is Colab's system"
)
def test_the_notebook_goes_from_a_bare_python_to_a_robot_that_learns(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    clone, python = tmp_path / "clone", tmp_path / "venv" / "bin" / "python"
    subprocess.run([python_3_12(), "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    for name in ("robosim", "controllers", "scenes"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    (clone / "examples").mkdir()
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PIP_COMPILE", "0")
    monkeypatch.setenv("PIP_CONSTRAINT", str(ROOT / "constraints.txt"))
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    subprocess.run([*pip, "pip", "ipykernel"], check=True)
    kernel = [python, "-m", "ipykernel", "install", "--name", "bare", "--prefix", tmp_path]
    subprocess.run(kernel, check=True)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "share" / "jupyter"))
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("live.stop(); sys.version_info[:2]"))

    client = nbclient.NotebookClient(notebook, kernel_name="bare", timeout=1200)
    client.execute(cwd=str(clone / "examples"))

    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    *_, engine, learned, straight, replay, curve, live, version = cells
    rates = [
        re.search(r"Success: (\d+)", shown(cell, "text/plain")) for cell in (learned, straight)
    ]
    assert [output.text for output in engine.outputs] == ["The robot moves in Bullet.\n"]
    assert "Engine: bullet" in shown(learned, "text/plain")
    assert '<progress value="1.000"' in shown(learned, "text/html")
    assert int(rates[0][1]) >= 85 and int(rates[1][1]) <= 50
    assert shown(replay, "text/html").startswith("<iframe") and shown(curve, "image/png")
    assert "The live view is closed." in shown(live, "text/plain")
    assert shown(version, "text/plain") == "(3, 12)"


@pytest.fixture
def watch_in_a_cell(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("robosim.api.watching.in_notebook", lambda: True)
    return lambda **more: robosim.watch("cliff", port=0, report=False, connect=address, **more)


def get(url, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", urlsplit(url).path, headers=headers)
    return connection.getresponse()


@pytest.mark.slow
def test_only_a_page_that_is_in_a_cell_may_be_framed(watch_in_a_cell, monkeypatch):
    monkeypatch.setattr("IPython.display.DisplayHandle", lambda: cell)
    cell = Mock()

    with watch_in_a_cell(browser=False) as live:
        assert get(live.url).headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    with watch_in_a_cell() as live:
        policy = get(live.url).headers["Content-Security-Policy"]
        assert get(live.url, Origin="http://localhost:8888").status == 403
        assert get(live.url, Host="elsewhere.example").status == 403

    assert re.findall(r"http\S*", policy) == ["http://127.0.0.1:*", "http://localhost:*"]
    assert f'src="{live.url}"' in cell.display.call_args.args[0]["text/html"]
    assert cell.update.call_args.args[0] == {"text/plain": "The live view is closed."}


@pytest.mark.slow
def test_in_colab_only_its_proxy_is_let_in_and_still_needs_the_secret(watch_in_a_cell, monkeypatch):
    output = Mock(eval_js=lambda _: f"{PROXY}/")
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(output=output))

    with watch_in_a_cell() as live:
        port, path = output.serve_kernel_port_as_iframe.call_args.args
        url, host = f"http://127.0.0.1:{port}{path}", {"Host": "kernel.internal:8007"}

        assert url == live.url
        assert get(url, **host).status == get(url, **host, Origin=PROXY).status == 200
        assert get(url, **host, Origin="https://elsewhere.example").status == 403
        assert get(url, **host, Origin="http://kernel.internal:8007").status == 403
        assert get(f"http://127.0.0.1:{port}/", **host, Origin=PROXY).status == 403
