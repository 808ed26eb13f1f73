"""Prints each lower bound in pyproject.toml as an exact version, for pip's --constraint."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in (*project["dependencies"], *project["optional-dependencies"]["cluster"]):
    bound = re.match(r"([\w-]+)(\[\w+\])?>=([\d.]+)", requirement)
    if not bound:
        raise SystemExit(f"{requirement}: give it a lower bound")
    if bound[1] != "pybullet":  # its bound is for conda-forge's build, which pip cannot fetch
        print(f"{bound[1]}=={bound[3]}")
