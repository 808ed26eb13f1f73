"""Follows each tutorial as its reader would, and holds what is printed to what the page says."""

import io
import re
import shutil
import sys
from contextlib import redirect_stdout
from html import unescape
from pathlib import Path

import pytest
from driving import ROOT, wait_for
from test_docs import blocks_of, commands_in, text_of
from visiting import Visitor, at_a_terminal

import robosim
from robosim.cli.app import app
from robosim.training.plan import make_plan

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples" / "trundle.urdf", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("policy", None)


def follow(blocks):
    """Run each command and script. A block of text is what the block before it must have printed.

    Return each command's exit status and output.
    """
    done, printed = {}, ""
    for language, text in blocks:
        if language == "text":
            assert set(text.splitlines()) <= set(printed.splitlines()), printed
            continue
        with redirect_stdout(io.StringIO()) as output:
            if language == "python":
                exec(text, {})
            for words in commands_in(text):
                start = output.tell()
                status = app(words, standalone_mode=False) or 0
                done[" ".join(words)] = status, output.getvalue()[start:]
        printed = output.getvalue()
    return done


def words_on(visitor):
    return unescape(re.sub("<[^>]*>", "", visitor.html))


def test_the_page_has_the_controls_and_the_arithmetic_that_the_first_tutorial_names(tmp_path):
    page = "docs/tutorials/q-learning.md"
    (_, watch), (_, formulas), *_ = blocks_of(page)
    controls = set(re.findall(r"\*\*(.+?)\*\*", text_of(page).replace("\n", " ")))

    with at_a_terminal(*commands_in(watch)[0], cwd=tmp_path) as (_, url), Visitor(url) as visitor:
        visitor.set("Pause")
        visitor.widget("Resume")
        visitor.set("Step")
        wait_for(lambda: all(it in words_on(visitor) for it in formulas.splitlines()))
        visitor.widget("ε exploring")
        widgets = repr(visitor.widgets)

    assert [it for it in controls - {"Pause"} if repr(it) not in widgets] == []


def test_the_pictured_step_is_the_sixty_seventh(address):
    before, after = (robosim.train("cliff", steps=it, connect=address).q for it in (66, 67))

    assert before[before != after].tolist() == [-0.5] and after[before != after].tolist() == [-1]
    assert before[2 * 12 + 1].min() == pytest.approx(-50, abs=1)


def test_exploring_more_earns_less_on_the_cliff_and_finds_the_same_path(address):
    follow(blocks_of("docs/tutorials/q-learning.md")[2:4])
    runs = [robosim.train("cliff", settings={"epsilon": it}, connect=address) for it in (0.1, 0.3)]
    usual, wild = (run.episodes["return"][100:].mean() for run in runs)

    assert usual == pytest.approx(-50, abs=10) and wild < 2 * usual
    assert [run.evaluate(episodes=1).mean_steps for run in runs] == [13, 13]


def test_the_first_tutorial_counts_the_robots_that_share_a_table():
    copies = make_plan("arena").budget.copies

    assert f"one of {copies} robots" in " ".join(text_of("docs/tutorials/q-learning.md").split())


def test_writing_a_learner():
    blocks = blocks_of("docs/tutorials/own-learner.md")
    mine, careless, sarsa = edits = [text for it, text in blocks if it == "python"][:3]
    Path("mine.py").write_text(mine, "utf-8")
    Path("careless.py").write_text(re.sub(" +target = .*\n", careless, mine), "utf-8")
    Path("sarsa.py").write_text(mine.partition("    def learn")[0] + sarsa, "utf-8")

    done = follow(it for it in blocks if it[1] not in edits)

    assert mine in text_of("examples/first_learner.py")
    assert sarsa in text_of("examples/first_sarsa.py")
    assert [it for it in done if done[it][0]] == ["check careless.py --as q-learning"]
    assert Path("runs/mine/report.png").is_file()


def test_from_a_urdf_to_a_robot():
    done = follow(blocks_of("docs/tutorials/own-robot.md"))

    tests = [output for command, (_, output) in done.items() if command.startswith("eval")]
    learned, straight, late = (float(re.search(r"([\d.]+)% of 200", it)[1]) for it in tests)
    assert learned >= 98 and 10 <= straight <= 30 and 90 <= late <= learned
    assert not any(status for status, _ in done.values())
    written = ["found.png", "runs/trundle/report.png", "policy_node.py", "policy.h"]
    assert all(Path(it).is_file() for it in written)
