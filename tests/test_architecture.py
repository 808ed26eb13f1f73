"""Imports point one way, each big dependency has one owner, and a kind keeps to its folder."""

import ast
import re
import tomllib
from functools import cache

import pytest
from driving import ROOT

# A package may import those before it. Modules at the top of robosim/ have their own places.
LAYERS = [
    *("geometry", "planning", "abstraction", "spec", "client", "world", "urdf", "device", "kinds"),
    *("service", "learning", "training", "runs", "classroom", "gym", "studies", "ros", "views"),
    *("export", "api", "cli"),
]
OWNERS = {
    "pybullet": ("robosim/world/bullet.py",),
    "zmq": ("robosim/client/", "robosim/service/"),
    "viser": ("robosim/views/live/",),
    "rclpy": ("robosim/ros/",),
    "rosbags": ("robosim/ros/bag.py",),
    "serial": ("robosim/device/",),
    "typer": ("robosim/cli/",),
}
EXPORTS = [f"robosim/{name}.py" for name in ("__init__", "__main__", "registration", "testing")]
# A client starts its private service in another process, and never imports it.
STARTED = {("robosim/client/private.py", "robosim.service.main.serve")}
MIGRATIONS = "robosim/world/migrations.py"  # it knows what each kind once stored
BY_NAME = {"resolve_name", "lazy", "import_module", "__import__", "Child"}
POINTS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
KINDS = {name: home.partition(":")[0] for name, home in POINTS["robosim.kinds"].items()}
WIRE_KEYS = {"pomdp"}  # also the protocol's key for the model of any hidden state
MAY_USE = {"rover": "grid"}  # a floor is cut into a grid's cells


@cache
def trees(folder):
    paths = sorted((ROOT / folder).rglob("*.py"))
    return {it.relative_to(ROOT).as_posix(): ast.parse(it.read_text("utf-8")) for it in paths}


@cache
def texts_in(tree):
    nodes = (it for it in ast.walk(tree) if isinstance(it, ast.Constant))
    return [it.value for it in nodes if isinstance(it.value, str)]


@cache
def imported_by(tree):
    return [*imports_in(tree)]


def imports_in(tree):
    """Yield the dotted names that a module imports, by statement or by their text."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in BY_NAME:
            texts = (text for argument in node.args[:1] for text in texts_in(argument))
            yield from (text.replace(":", ".") for text in texts)
    # A name may also wait in a table before it is imported.
    names = (it for it in texts_in(tree) if re.fullmatch(r"robosim(\.\w+)+(:\w*)?", it))
    yield from (it.replace(":", ".") for it in names)


@cache
def imports_of(folder):
    return [(place, name) for place, tree in trees(folder).items() for name in imported_by(tree)]


def layer_of(name):
    parts = [*re.split(r"[./]", name), ""]
    return LAYERS.index(parts[1]) if parts[0] == "robosim" and parts[1] in LAYERS else -1


def layers_used(folder):
    return {LAYERS[layer_of(name)] for _, name in imports_of(folder) if layer_of(name) >= 0}


def within(name, module):
    return f"{name}.".startswith(f"{module}.")


def test_imports_by_name_are_seen():
    source = 'lazy("a.b:C"); import_module("d"); Child(f"e.f:{task}"); TABLE = ["robosim.g:h"]'

    assert set(imported_by(ast.parse(source))) == {"a.b.C", "d", "e.f.", "robosim.g.h"}


def test_no_relative_import_hides_from_these_tests():
    nodes = (node for tree in trees("robosim").values() for node in ast.walk(tree))

    assert not [node for node in nodes if isinstance(node, ast.ImportFrom) and node.level]


def test_every_package_has_its_place():
    packages = {path.parent.name for path in (ROOT / "robosim").glob("*/__init__.py")}

    assert packages == set(LAYERS) - {"spec"}


def test_a_package_imports_only_those_below_it():
    imports = [(place, name) for place, name in imports_of("robosim") if place not in EXPORTS]

    assert {(place, name) for place, name in imports if layer_of(name) > layer_of(place)} == STARTED


def test_controllers_have_no_back_door():
    assert layers_used("controllers") <= {*LAYERS[: LAYERS.index("client")], "learning"}
    for package in ("learning", "training"):
        assert not layers_used(f"robosim/{package}") & {"kinds", "service"}


def test_robosim_finds_controllers_only_through_entry_points():
    assert not [it for it in imports_of("robosim") if it[1].startswith("robosim_controllers")]


def test_entry_points_lead_to_their_own_parts_of_the_house():
    homes = {"robosim.controllers": "robosim_controllers", "robosim.features": "robosim"}

    for group, points in POINTS.items():
        for target in points.values():
            assert within(target.partition(":")[0], homes.get(group, "robosim.kinds"))


@pytest.mark.parametrize(("library", "owners"), OWNERS.items())
def test_a_dependency_has_one_owner(library, owners):
    users = {place for place, name in imports_of("robosim") if within(name, library)}

    assert users and [place for place in users if not place.startswith(owners)] == []


@pytest.mark.parametrize("kind", KINDS)
def test_no_code_outside_a_kind_names_it(kind):
    homes = [KINDS[kind], *(KINDS[user] for user, used in MAY_USE.items() if used == kind)]
    named = []
    for place, tree in (trees("robosim") | trees("controllers")).items():
        module = place.removesuffix(".py").replace("/", ".")
        if place not in (*EXPORTS, MIGRATIONS) and not any(within(module, home) for home in homes):
            named += [(place, name) for name in imported_by(tree) if within(name, KINDS[kind])]
            named += [(place, text) for text in texts_in(tree) if text in {kind} - WIRE_KEYS]

    assert named == []
