"""Runs the manual's commands and examples, and follows its links.

The protocol's exchanges, the tutorials, and the scripts that need a service have their own tests.
"""

import re
import shlex
import shutil
import sys
from functools import cache
from pkgutil import resolve_name

import pytest
import typer
from driving import ROOT

import robosim
from robosim.cli.app import app
from robosim.training.plan import make_plan

MANUAL = [path.relative_to(ROOT).as_posix() for path in sorted((ROOT / "docs").rglob("*.md"))]
PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", *MANUAL]
RUN = [
    *("runs", "scenes", "abstraction", "controllers", "own-controller", "studies", "robots"),
    *("maps", "export", "ros", "recording", "grids", "options", "hidden-state", "cartpole"),
    *("balancer", "hexapod", "gymnasium", "crowd"),
]
WAITING = {"watch", "serve", "bridge", "--cluster"}  # for a person, or for another program
# Enough to show that a command works. The last of a repeated flag counts.
BRIEF = {"train": ["--no-report"], "eval": ["--episodes", "1"], "study": ["--seeds", "2"]}
BRIEF_TRAINING = ["--steps", "512"]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", text_of(page), re.S | re.M)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.S | re.M)


def commands_in(text):
    lines = (line for line in text.splitlines() if line.startswith("robosim "))
    return [shlex.split(line, comments=True)[1:] for line in lines]


def links_of(page):
    """Yield the file and the anchor of each link within the project."""
    for target in re.findall(r"\]\((?!http)([^)]+)\)", prose_of(page)):
        name, _, anchor = target.partition("#")
        yield ((ROOT / page).parent / name if name else ROOT / page).resolve(), anchor


def anchors_of(path):
    titles = re.findall(r"^#+ (.*)", prose_of(path), re.M)
    return [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in titles]


@cache
def flags_by_command():
    commands = typer.main.get_command(app).commands
    return {
        name: {"--help", *(flag for it in command.params for flag in it.opts + it.secondary_opts)}
        for name, command in commands.items()
    }


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{it}.md" for it in RUN)])
@pytest.mark.slow
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=lambda *_: ["javascript"])
    shutil.copy(ROOT / "examples" / "trundle.urdf", tmp_path / "my_robot.urdf")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    ran = 0
    for language, text in blocks_of(page):
        if named := re.match(r"# (\S+\.toml)\n", text):
            (tmp_path / named[1]).write_text(text, "utf-8")
            if "extends" in text:
                assert make_plan(named[1])
        elif language == "python" and "tcp://" not in text:
            exec(text, {})
            sys.modules.pop("policy", None)
        for words in commands_in(text):
            if not WAITING & set(words):
                costly = words[0] == "train" and not {"maze", "--resume"} & set(words)
                brief = [*BRIEF.get(words[0], []), *BRIEF_TRAINING * costly]
                assert not app([*words, *brief], standalone_mode=False)
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_exists(page):
    lines = [text for language, text in blocks_of(page) if language == "sh"]
    lines += re.findall(r"`(robosim [a-z][^`]*)`", prose_of(page).replace("\n", " "))
    for command, *words in commands_in("\n".join(lines)):
        assert {word for word in words if word.startswith("-")} <= flags_by_command()[command]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in links_of(page):
        assert path.exists(), path
        assert not anchor or anchor in anchors_of(path), f"{path}#{anchor}"


def test_the_index_leads_to_every_page():
    linked = {path for path, _ in links_of("docs/README.md")}

    assert [page for page in MANUAL if ROOT / page not in linked] == ["docs/README.md"]


def test_the_code_names_only_pages_that_exist():
    folders = ("robosim", "controllers", "scenes", "benchmarks")
    files = [
        it for name in folders for it in (ROOT / name).rglob("*") if it.suffix in (".py", ".toml")
    ]
    named = {
        it for file in [*files, "Makefile"] for it in re.findall(r"docs/\S+\.md", text_of(file))
    }

    assert named and named <= set(MANUAL)


def test_the_api_page_names_all_that_is_public_and_nothing_else():
    page = prose_of("docs/python.md")
    members = [name for name in vars(robosim.Run) if not name.startswith("_")]
    dotted = re.findall(r"`(robosim\w*\.[\w.]+)`", page)

    assert [it for it in [*dir(robosim), *members] if not re.search(rf"`{it}[`(]", page)] == []
    assert dotted and all(resolve_name(name) for name in dotted)


def test_the_architecture_names_files_that_exist():
    names = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", prose_of("docs/architecture.md"))

    homes = ROOT / "robosim", ROOT
    assert names
    assert [name for name in names if not any((home / name).exists() for home in homes)] == []


@pytest.mark.slow
def test_the_fuzzy_example_has_a_rule_for_each_combination_of_sets(tmp_path):
    run = robosim.train(ROOT / "examples" / "fuzzy-pendulum.toml", steps=64, out=tmp_path / "run")

    assert run.tables["rules"].shape == (4 * 5 * 7, 3)
