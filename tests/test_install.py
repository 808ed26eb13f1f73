"""What each system is asked to install, and which Python `make` picks."""

import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from driving import ROOT
from packaging.requirements import Requirement

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PLAIN = {it.name: it for it in map(Requirement, PROJECT["dependencies"])}["pybullet"]
(EXTRA,) = map(Requirement, PROJECT["optional-dependencies"]["bullet"])
MAKE = shutil.which("make")

needs_make = pytest.mark.skipif(not MAKE, reason="needs make")


@pytest.mark.parametrize(
    ("system", "machine", "python", "has_wheel"),
    [
        ("linux", "x86_64", "3.11", True),
        ("linux", "x86_64", "3.12", False),
        ("linux", "x86_64", "3.13", False),
        ("linux", "aarch64", "3.11", False),
        ("darwin", "x86_64", "3.11", False),
        ("win32", "AMD64", "3.11", False),
    ],
)
def test_a_plain_install_takes_pybullet_only_as_a_wheel(system, machine, python, has_wheel):
    here = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    assert PLAIN.marker.evaluate(here) == has_wheel and EXTRA.marker is None


@pytest.mark.parametrize("wanted", [PLAIN, EXTRA], ids=["plain", "extra"])
def test_conda_forges_pybullet_is_allowed_and_the_wheel_for_numpy_1_is_not(wanted):
    assert list(wanted.specifier.filter(["3.2.5", "3.2.6", "3.2.7"])) == ["3.2.5", "3.2.7"]


def test_pip_need_not_replace_the_conda_environments_numpy():
    packages = yaml.safe_load((ROOT / "environment.yml").read_text("utf-8"))["dependencies"]
    (numpy,) = (it for it in packages if str(it).startswith("numpy="))
    assert numpy.replace("=", "==") in (ROOT / "constraints.txt").read_text("utf-8").split()


def test_pixi_brings_what_conda_does_and_runs_the_same_demo():
    pixi = tomllib.loads((ROOT / "pixi.toml").read_text("utf-8"))
    conda = yaml.safe_load((ROOT / "environment.yml").read_text("utf-8"))["dependencies"]

    for name, version in pixi["dependencies"].items():
        assert any(str(package).startswith(f"{name}={version[:-2]}") for package in conda)
    assert pixi["tasks"]["demo"]["cmd"] in (ROOT / "Makefile").read_text("utf-8")


def make(folder, *arguments):
    """Run make with only that folder's programs on the path, and an environment inside it."""
    command = [MAKE, "-C", ROOT, f"VENV={folder / 'venv'}", *arguments]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)


@needs_make
def test_make_passes_over_a_python_that_does_not_run(tmp_path):
    (tmp_path / "python3.11").symlink_to(shutil.which("false"))
    (tmp_path / "python3.13").symlink_to(sys.executable)
    assert "python='python3.13'" in make(tmp_path, "--dry-run", "install").stdout


@needs_make
def test_without_a_python_make_says_so_and_leaves_nothing(tmp_path):
    done = make(tmp_path, "demo")
    assert done.returncode and "needs Python 3.11 or later" in done.stdout
    assert not any(tmp_path.iterdir())
