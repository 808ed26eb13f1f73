"""The manual's Dask cluster, run as written on loopback, admits only those with its certificate."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from driving import ROOT, robosim, robosim_json


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="it needs openssl")
def test_the_manuals_cluster_serves_its_owner_and_nobody_else(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    page = (ROOT / "docs/studies.md").read_text("utf-8").partition("## On a cluster")[2]
    page = page.replace("HOST", "127.0.0.1").replace("8786", port).replace("workers 8", "workers 1")
    certify, config, commands = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
    export, scheduler, worker, study = map(shlex.split, commands.splitlines())
    for folder in (tmp_path, tmp_path / "stranger"):
        folder.mkdir(exist_ok=True)
        subprocess.run(shlex.split(certify), cwd=folder, check=True, capture_output=True)
        (folder / "cluster.yaml").write_text(config)
        (folder / "traces.toml").write_text(
            'scenes = ["maze"]\ncontrollers = ["random"]\nseeds = 1\nset.steps = 100'
        )
    env = os.environ | dict([export[1].split("=")])

    with ExitStack() as stack:
        for command in (scheduler, worker):
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", *command], env=env)
            )
            stack.callback(process.terminate)

        result = robosim_json(*study[1:], env=env)
        assert (result["runs"], result["failed"]) == (1, 0)

        stranger = {"cwd": Path("stranger")}
        assert "certificate" in robosim(*study[1:], **stranger, env=env, status=1).stderr
        assert "certificate" in robosim(*study[1:], **stranger, status=2).stderr
        robosim(*study[1:-1], f"tcp://127.0.0.1:{port}", **stranger, status=1)
