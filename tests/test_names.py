"""Names are only text, whatever is in them, and endings are named for what they mean."""

import csv
from xml.etree import ElementTree

import pytest
from driving import train
from hypothesis import given
from hypothesis import strategies as st
from test_studies import judged

from robosim.studies.answers import answers
from robosim.studies.folder import write_sheets
from robosim.text import one_line, printable
from robosim.views.film import result_of
from robosim.views.live.controls import tag
from robosim.views.replay import replay
from robosim.views.scene_sheet import write_scene_sheet
from robosim.views.study_report import write_page
from robosim.world.loader import load_scene
from robosim.world.world import build_world

ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.characters(max_codepoint=0xA0))


def texts_of(svg):
    return {"".join(it.itertext()) for it in ElementTree.parse(svg).iterfind(".//{*}text")}


@given(ANY_TEXT)
def test_any_text_comes_through_xml_as_it_was_printed(text):
    assert (ElementTree.fromstring(tag("b", text).encode()).text or "") == printable(text)
    assert len(one_line(text, 9)) <= 9


def test_only_what_would_act_is_escaped():
    assert printable("\x1b[2J\r\x9b\u202e\udc80") == r"\x1b[2J\r\x9b\u202e\udc80"
    assert printable("ε 6\xa0× 9\n迷路 می\u200cرود \\") == "ε 6\xa0× 9\n迷路 می\u200cرود \\"


def test_a_studys_files_show_every_name(tmp_path):
    names = ["_hidden", "target", "$x^$", "=a\x1b[2J\x00", "w" * 199 + "1", "w" * 199 + "2"]
    findings = judged(
        lambda _: ([[0, 1]], 1),
        name="s\x07",
        scenes=[{"scene": "grid", "name": "g\x08"}],
        controllers=[{"controller": "sarsa", "name": name} for name in names],
        tests={"t\x0b": {"slip": 0.1}},
        points=2,
        seeds=1,
    )
    write_sheets(tmp_path, findings)
    page = write_page(tmp_path, findings, answers(findings)).read_text(encoding="utf-8")

    long = {"w" * 30 + "…" + "w" * 28 + end for end in "12"}
    for figure in (tmp_path / "figures").iterdir():
        assert texts_of(figure) >= {"_hidden", "target", "$x^$", r"=a\x1b[2J\x00", r"g\x08", *long}
    assert page.replace("\n", "").replace("\xa0", "").isprintable()
    with (tmp_path / "runs.csv").open(encoding="utf-8") as file:
        assert list(csv.DictReader(file))[3]["contender"] == r"'=a\x1b[2J\x00"


def test_a_logarithmic_sweep_has_numbers_for_ticks(tmp_path):
    findings = judged(lambda _: ([[0, 1]], 1), vary={"alpha": [0.001, 1.0]}, points=2, seeds=1)
    write_page(tmp_path, findings, answers(findings)[5:6])
    assert {"0.001", "0.01", "0.1"} <= texts_of(tmp_path / "figures" / "sensitivity-1.svg")


def test_a_scene_sheet_shows_every_name(tmp_path):
    axes = [{"feature": "nearest", "name": "_a\x1b", "sector": [-30, 30], "edges": [0.5]}]
    scene = load_scene("arena", {"name": "s\x00", "abstraction": {"axes": axes, "mirror": False}})
    world = build_world(scene)
    world.reset(0)
    write_scene_sheet(tmp_path / "sheet.svg", scene, world)
    world.close()
    assert {r"_a\x1b", r"_a\x1b (2 bins)"} <= texts_of(tmp_path / "sheet.svg")


@pytest.mark.parametrize(
    ("scene", "keys", "words"),
    [
        ("cartpole", {"time_limit": 0.04, "validation": False}, "lasted to the end"),
        ("tiger", {"step_limit": 2}, "ran its full length"),
        ("grid", {"step_limit": 2}, "time-out"),
    ],
)
def test_a_film_names_the_end_of_time_for_what_it_means(client, scene, keys, words):
    plan, progress = train(client, scene, "random", steps=4, copies=1, **keys)
    episode = replay(client, plan.controller, progress.agent, plan.scene, 0, 10)
    assert result_of(episode)[0].startswith(f"{words}, ")
