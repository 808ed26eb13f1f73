"""Runs the manual's commands and examples. The protocol's and the guides' have their own tests."""

import re
import shlex

import pytest
from driving import ROOT

from robosim.cli.app import app

PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]
RUN = [
    "README.md",
    "docs/export.md",
    *(f"docs/{it}.md" for it in ("scenes", "abstraction", "runs", "grids", "options", "recording")),
]


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)


def commands_in(text):
    lines = (line for line in text.splitlines() if line.startswith("robosim "))
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.parametrize("page", RUN)
@pytest.mark.slow
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = 0
    for language, text in blocks_of(page):
        if named := re.match(r"# (\S+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text, "utf-8")
            if language == "toml":
                assert not app(["show", named[1]], standalone_mode=False)
        elif language == "python":
            exec(text, {})
            ran += 1
        for words in commands_in(text):
            if words[0] != "watch":  # it waits for a person, and test_live_commands.py runs it
                quick = ["--no-report"] * (words[0] == "train")
                assert not app([*words, *quick], standalone_mode=False)
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_exists(page, capsys):
    for words in (
        it for language, text in blocks_of(page) if language == "sh" for it in commands_in(text)
    ):
        app([words[0], "--help"], standalone_mode=False)
        known = re.findall(r"-[-\w]+", capsys.readouterr().out)
        assert {word for word in words if word.startswith("-")} <= set(known)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)]+)\)", (ROOT / page).read_text("utf-8")):
        name, _, anchor = target.partition("#")
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in titles]
