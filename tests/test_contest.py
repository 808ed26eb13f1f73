"""Contests: what a referee lets an entrant do, how a race is run, and whole contests."""

import csv
import json
import shutil
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from driving import ROBOSIM, ROOT, here, wait_for
from hypothesis import given, settings
from hypothesis import strategies as st
from serving import alive, ask, plain, serving

import robosim
from robosim.classroom import race as racing
from robosim.classroom.entrants import Entrant
from robosim.classroom.referee import Referee, Rules
from robosim.client.connection import Client
from robosim.shell import command_line
from robosim.world.loader import load_scene

EXAMPLES = ROOT / "examples"
IN_OCTAVE = ["--path", str(EXAMPLES), str(EXAMPLES / "q_learner.m")]
CORRIDOR = 'kind = "grid"\nlayout = "S...G"\nslip = 0.3\nstep_limit = 12'
SMALL_CROWD = {
    "engine": "equations",
    "robots": 3,
    "scatter": 0,
    "goal_distance": 0.6,
    "time_limit": 3.0,
}


def rules_for(client, scene, keys=None, steps=4, episodes=3):
    scene = load_scene(scene, keys)
    with client.open(scene) as world:
        return Rules(scene, world.spec, steps, episodes, seed=7, time_limit=600)


class Desk:
    """An entrant who speaks to a referee with no socket between them."""

    def __init__(self, client, rules, **joining):
        self.entrant = Entrant("ana", python=False)
        self._referee = Referee(client, rules, self.entrant, None)
        self.world = self.ask(op="join", **joining)["world"]
        self.copies = joining.get("copies", 1)

    def ask(self, **request):
        return json.loads(self._referee.answer(json.dumps(request).encode()))

    def step(self, **more):
        return self.ask(op="step", world=self.world, action=[1] * self.copies, **more)

    def play_out(self):
        while (reply := self.step())["ok"]:
            pass
        assert reply["error"]["code"] == "finished"
        return sorted(self.entrant.results)


@pytest.fixture(scope="module")
def pole(address):
    with Client(address, 120) as client:
        yield client, rules_for(client, "cartpole", {"engine": "equations"})


def test_the_step_that_spends_the_budget_leads_into_the_test(pole):
    client, rules = pole
    desk = Desk(*pole)
    replies = [desk.step() for _ in range(4)]

    assert [(r["testing"], *r["truncated"]) for r in replies] == [(False, False)] * 3 + [
        (True,) * 2
    ]
    with client.open(rules.scene) as world:
        start = world.reset(rules.seed_for("test"), stride=1)["observation"].tolist()
        ended = [r for r in (world.step([1]) for _ in range(60)) if r["outcome"][0]][:3]
    assert replies[-1]["observation"] == start != replies[-1]["final_observation"]
    assert desk.play_out() == sorted((False, r["score"][0], r["length"][0]) for r in ended)
    assert desk.entrant.steps == 4


@pytest.mark.parametrize("joining", [{"copies": 2}, {"copies": 5}, {"train": False}])
def test_the_test_is_the_same_however_an_entrant_joins(pole, joining):
    desk = Desk(*pole, **joining)

    assert desk.play_out() == Desk(*pole).play_out() and desk.entrant.steps <= 4


PEEKS = [
    *({"op": op} for op in ("model", "scenery", "render", "locate", "follow", "direct", "rules")),
    {"op": "edit", "change": {"push": 1.0}},
    {"op": "reset", "look": True},
    {"op": "step", "action": 0, "look": True},
    {"op": "step", "action": 0, "hold": [0]},
    {"op": "step", "action": 9},
    {"op": "open", "scene": {"kind": "cartpole"}},
    {"op": "step", "action": 0, "world": "another"},
]
RETRIES = [
    *({"op": "reset", **keys} for keys in ({}, {"seed": 3}, {"seeds": [1], "episodes": [2]})),
    {"op": "close"},
    {"op": "report", "tested": 1.0},
    {"op": "join"},
    {"op": "join", "copies": 3, "train": False},
]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from(PEEKS + RETRIES)), max_size=8))
def test_no_request_changes_or_shows_the_test(pole, tries):
    honest, cheat = Desk(*pole, train=False), Desk(*pole, train=False)
    shown = honest.ask(op="reset", world=honest.world)
    for steps, request in tries:
        for _ in range(steps // 3):
            assert (shown := honest.step()) == cheat.step()
        world = {} if request["op"] in ("join", "open") else {"world": cheat.world}
        reply = cheat.ask(**world | request)
        assert reply["ok"] == (request in RETRIES)
        assert reply.get("observation") in (None, shown["observation"])

    assert cheat.play_out() == honest.play_out()
    for world in list(pole[0].worlds):
        world.close()


def test_a_repeated_step_is_taken_once_and_joining_again_earns_no_steps(pole):
    desk = Desk(*pole)
    assert desk.step(id=1) == desk.step(id=1) and desk.entrant.steps == 1
    desk.ask(op="join")

    assert [desk.step()["testing"] for _ in range(3)] == [False, False, True]


def test_a_python_entrants_own_worlds_share_its_budget(pole):
    desk = Desk(*pole)
    desk.entrant.python, scene = True, {"kind": "grid", "layout": "S.G"}
    worlds = [desk.ask(op="open", scene=scene, copies=2)["world"] for _ in range(3)]
    assert all(desk.ask(op="reset", world=world)["ok"] for world in worlds)
    *taken, refused = (desk.ask(op="step", world=world, action=[0, 0]) for world in worlds)

    assert all(reply["ok"] for reply in taken) and refused["error"]["code"] == "spent"
    assert desk.ask(op="model", world=worlds[0])["error"]["code"] == "forbidden"
    assert not {*worlds} & {world.token for world in pole[0].worlds}


def raced(client, entrants, episodes, drive, on_look=lambda *_: None):
    """Run a race in which `drive(driver)` plays each entrant's part."""
    rules = rules_for(client, "crowd", SMALL_CROWD | {"time_limit": 1.0}, episodes=episodes)
    field = [Entrant(str(number)) for number in range(entrants)]
    race = racing.Race(rules, on_look, paced=False)
    with ThreadPoolExecutor(entrants) as threads:
        jobs = [threads.submit(drive, race.enter(entrant, 600)) for entrant in field]
        race.run(client, field)
    assert [job.result() for job in jobs]
    return field


@pytest.mark.slow
@pytest.mark.parametrize(("entrants", "robots"), [(1, 1), (2, 2), (3, 3), (5, 3)])
def test_everyone_in_a_race_gets_the_same_starts_and_goals(client, entrants, robots):
    trips, heats = defaultdict(Counter), set()

    def note(heat, look, drivers):
        assert len(look["poses"]) == len(drivers) == robots
        if heat not in heats:
            heats.add(heat)
            for driver, pose, goal in zip(drivers, look["poses"], look["goals"], strict=True):
                trips[driver][*pose, *goal] += 1

    def stand(driver):
        while not driver.entrant.over:
            driver.step(np.zeros((1, 2)))

    field = raced(client, entrants, 2 * robots, stand, note)

    assert all(trips[entrant] == trips[field[0]] for entrant in field)
    assert list(trips[field[0]].values()) == [1] * 2 * robots
    assert {(entrant.status, len(entrant.results)) for entrant in field} == {("ok", 2 * robots)}


@pytest.mark.slow
def test_a_late_command_is_held(client, monkeypatch):
    monkeypatch.setattr(racing, "RESERVE_SECONDS", 0.0)
    monkeypatch.setattr(racing, "SILENT_SECONDS", 600.0)
    headings, heard, four_steps_taken = [], [], threading.Event()

    def note(heat, look, drivers):
        headings.append(look["poses"][0, 2])
        if len(headings) == 5:
            four_steps_taken.set()

    def drive(driver):
        for command in ([0.0, 0.0], [0.0, 1.0]):  # the first is answered with the start
            while driver.step(np.array([command])) is None:
                pass
        four_steps_taken.wait()
        while not driver.entrant.over:
            heard.append(driver.step(np.array([[0.0, 1.0]])))

    (entrant,) = raced(client, 1, 1, drive, note)

    assert np.diff(np.unwrap(headings))[1:4] == pytest.approx([0.2] * 3)  # 1 rad/s for 0.2 s
    assert entrant.late >= 2 and entrant.results[0].length == 5


def program(manner, script=ROOT / "tests" / "entrant.py"):
    return f"program:{command_line(sys.executable, script, manner)}"


def named(folder, *manners):
    """Return programs that are named after their manners."""
    source = ROOT / "tests" / "entrant.py"
    return [program(manner, shutil.copy(source, folder / f"{manner}.py")) for manner in manners]


def processes_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if alive(process) and any(word.startswith(str(folder)) for word in process.cmdline()):
                found.append(process)
    return found


@pytest.fixture
def corridor(tmp_path):
    (tmp_path / "corridor.toml").write_text(CORRIDOR)
    return tmp_path / "corridor.toml"


@pytest.mark.slow
def test_entrants_that_go_wrong_are_named_and_change_nothing(tmp_path, corridor, address):
    def ranking(out, *entrants):
        flags = ["--steps", 20, "--episodes", 30, "--out", tmp_path / out, "--connect", address]
        return here("contest", corridor, *entrants, *flags)["ranking"]

    good = named(tmp_path, "3", "zeromq", "1")
    bad = [*named(tmp_path, "breeds", "dies", "floods", "forks"), "program:./missing"]
    right, zeromq, left, *out = rows = ranking("all", *bad, *good)

    assert ranking("good", *reversed(good)) == [right, zeromq, left]
    assert [row["rank"] for row in rows] == [1, 1, 3, *[None] * 5]
    assert (left["name"], right["name"]) == ("3", "1") and right["success_rate"] > 0.8
    assert right | {"name": "zeromq"} == zeromq and left["success_rate"] < 0.1
    assert {row["status"] for row in out} == {"failed"}
    causes = ["16 processes", "fuel", "10 MB", "fuel", "cannot be started"]
    for row, cause in zip(out, causes, strict=True):
        assert cause in row["reason"]
    assert processes_in(tmp_path) == []
    assert (tmp_path / "all" / "output.txt").stat().st_size < 50_000
    assert "<b>" not in (page := (tmp_path / "all" / "report.html").read_text("utf-8"))
    assert "data:image/gif" in page and "<script" not in page and "\x1b" not in page


@pytest.mark.slow
def test_one_that_hangs_is_timed_out(tmp_path, corridor, address):
    flags = ["--time-limit", 1, "--out", tmp_path / "out", "--connect", address]
    (row,) = here("contest", corridor, *named(tmp_path, "hangs"), "--steps", 1, *flags)["ranking"]

    assert (row["status"], row["success_rate"], row["mean_return"]) == ("timed out", None, None)
    assert processes_in(tmp_path) == []


@pytest.mark.slow
def test_no_entrant_outlives_a_contest_that_is_killed(tmp_path, corridor, address):
    (tmp_path / "own").mkdir()
    flags = ["--steps", "1", "--out", "out", "--connect", address]
    command = [*ROBOSIM, "contest", corridor, *named(tmp_path / "own", "hangs"), *flags]
    with subprocess.Popen(command, cwd=tmp_path) as contest:
        try:
            wait_for(lambda: processes_in(tmp_path / "own"), 240)
        finally:
            contest.kill()

    wait_for(lambda: not processes_in(tmp_path / "own"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_every_sort_of_entrant_is_ranked_and_learners_beat_chance(tmp_path, address, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["gcc", "-o", "in_c", EXAMPLES / "q_learner.c"], check=True)
    learner = (EXAMPLES / "first_learner.py").read_text()
    for student, source in {"=ana": learner, "ben": learner.replace("max(", "min(")}.items():
        Path(student).mkdir()
        Path(student, "learner.py").write_text(source)
    Path("corridor.toml").write_text(CORRIDOR)
    # Its table has the columns in three bins, where the contest's scene has a state for each.
    bins = {"abstraction.axes": [{"feature": "column", "edges": [0.5, 1.5]}]}
    robosim.train("corridor.toml", steps=3000, settings=bins, out="run", report=False)
    entrants = ["=ana", "ben/learner.py", "run", "program:./in_c"]
    if octave := shutil.which("octave-cli"):
        entrants.append(f"program:{command_line(octave, *IN_OCTAVE)}")

    result = robosim.contest("corridor.toml", entrants, out="out", steps=800, episodes=20, seed=1)

    *learners, unlearner = result.ranking
    assert unlearner["name"] == "ben/learner" and unlearner["success_rate"] < 0.3
    assert all(row["success_rate"] > 0.6 for row in learners), result
    steps = {row["name"]: (row["training_steps"], row["earlier_steps"]) for row in learners}
    assert steps.pop("run") == (0, 2992) and set(steps.values()) == {(800, 0)}
    with Path("out/ranking.csv").open(encoding="utf-8") as file:
        sheet = {row["name"]: row for row in csv.DictReader(file)}
    assert float(sheet["'=ana/learner"]["success_low"]) > 0.3


def student(address, keys, quits_after=None):
    """Race with only the protocol's requests. Return the code of the last reply."""
    with Client(address, 240, keys, direct=False) as client:
        joined = client.request({"op": "join"})
        fields = [f["name"] for f in joined["spec"]["observation"] for _ in range(f["size"])]
        reply, tested = client.request({"op": "reset", "world": joined["world"]}), 0
        while tested != quits_after:
            bearing = reply["observation"][0, fields.index("goal_bearing")].item()
            step = {"op": "step", "world": joined["world"], "command": [0.4, 3 * bearing]}
            try:
                reply = client.request(step)
            except robosim.Refusal as refusal:
                return refusal.code
            tested += "missed" in reply
    return "left"


@pytest.mark.slow
def test_eight_students_with_keys_race_and_one_leaves(tmp_path, monkeypatch):
    monkeypatch.setattr(racing, "SILENT_SECONDS", 240.0)
    homes = robosim.keygen(tmp_path / "keys", [f"s{n}" for n in range(8)]).clients
    crowd = SMALL_CROWD | {"robots": 8, "bounds": [-2, -2, 2, 2]}
    with serving("--keys", tmp_path / "keys") as service, ThreadPoolExecutor(9) as threads:
        given = {"out": tmp_path / "out", "connect": service.address, "settings": crowd, "seed": 0}
        with pytest.raises(robosim.BadInput, match="service's own folder"):
            robosim.contest("crowd", students=1, keys=homes[0], **given)

        def join_when_open(home, quits_after):
            def joined():
                with suppress(robosim.Refusal):
                    return student(service.address, home, quits_after)

            return wait_for(joined, 240)

        students = threads.map(join_when_open, homes, [5, *[None] * 7])
        keys = tmp_path / "keys"
        result = robosim.contest("crowd", students=8, steps=3, episodes=8, keys=keys, **given)

    *finishers, quitter = result.ranking
    assert next(students) == "left" and (quitter["name"], quitter["status"]) == ("s0", "failed")
    assert {(row["status"], row["episodes"]) for row in finishers} == {("ok", 8)}
    assert sum(row["success_rate"] for row in finishers) > 0


def test_there_is_no_seat_without_a_contest(address):
    with plain(address) as wire:
        assert ask(wire, {"op": "join"})["error"]["code"] == "no_contest"


@pytest.mark.slow
def test_the_live_view_shows_the_race_and_the_standings(tmp_path, address, browse):
    flags = ["--watch", "--port", "0", "--no-browser", "--steps", "1", "--connect", address]
    flags += [f"--set={key}={value}" for key, value in SMALL_CROWD.items()]
    entrants = named(tmp_path, "<i>ana", "ben")
    command = [*ROBOSIM, "contest", "crowd", *entrants, "--out", tmp_path / "out", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as contest:
        try:
            tab = browse(contest.stderr.readline().split()[-1])
            for text in ("A contest on crowd", "<i>ana", "Heat", "played"):
                tab.sees(text)
            tab.become_a_phone()
            tab.sees("played")
            assert tab.cut_off == []
        finally:
            contest.terminate()

    assert contest.returncode == 130 and processes_in(tmp_path) == []


@pytest.mark.slow
def test_a_seed_chooses_the_test_and_earlier_results_are_kept(tmp_path, corridor, address):
    def mean_return(*flags):
        flags += "--steps", 1, "--episodes", 30, "--out", tmp_path / "out", "--connect", address
        return here("contest", corridor, program("1"), *flags)["ranking"][0]["mean_return"]

    first = mean_return("--seed", 1)
    with pytest.raises(robosim.BadInput, match="add --overwrite"):
        mean_return("--seed", 2)

    assert mean_return("--seed", 2, "--overwrite") != first
