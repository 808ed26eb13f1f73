"""Imports point one way, and each big dependency has one owner."""

import ast

import pytest
from driving import ROOT

# A package may import those before it. Modules at the top of robosim/ are below them all.
LAYERS = ["planning", "abstraction", "scene", "physics", "worlds", "service", "learning", "runs"]
OWNERS = {"pybullet": "robosim/physics", "zmq": "robosim/service", "viser": "robosim/views/live"}


def imports_of(folder):
    for path in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            place = path.relative_to(ROOT).as_posix()
            if isinstance(node, ast.Import):
                yield from ((place, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((place, f"{node.module}.{alias.name}") for alias in node.names)


def packages_used(folder):
    packages = {path.name for path in (ROOT / "robosim").iterdir() if path.is_dir()}
    names = (name.split(".") for _, name in imports_of(folder))
    return {parts[1] for parts in names if parts[0] == "robosim"} & packages


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_those_below_it(layer):
    assert packages_used(f"robosim/{layer}") <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_nothing_imports_the_command_line():
    others = {place for place, name in imports_of("robosim") if name.startswith("robosim.cli")}

    assert {it for it in others if not it.startswith("robosim/cli/")} == {"robosim/__main__.py"}


def test_controllers_have_no_back_door():
    from_service = {name for _, name in imports_of("robosim/learning") if ".service." in name}

    assert packages_used("controllers") <= {"learning", "abstraction", "planning"}
    assert not packages_used("robosim/learning") & {"physics", "worlds"}
    assert {name.split(".")[2] for name in from_service} == {"client"}


def test_robosim_finds_controllers_only_through_entry_points():
    assert not [it for it in imports_of("robosim") if it[1].startswith("robosim_controllers")]


@pytest.mark.parametrize(("library", "owner"), OWNERS.items())
def test_a_dependency_has_one_owner(library, owner):
    users = {place for place, name in imports_of("robosim") if name.split(".")[0] == library}

    assert users and all(place.startswith(owner) for place in users)
