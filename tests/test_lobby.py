"""The service's side of a class: whose worlds are whose, how they do, and what a pause holds."""

import hashlib
import os
import platform
import threading
from contextlib import contextmanager

import pytest
from driving import wait_for
from serving import ask, plain

from robosim.client.connection import Client
from robosim.client.introduction import Attendance
from robosim.client.private import Access, ServiceOptions
from robosim.service.main import open_service

CORRIDOR = {"kind": "grid", "layout": "S.G", "name": "corridor", "step_limit": 3}
UP, RIGHT = 0, 1


class Teacher:
    def __init__(self, client):
        self.client, self.address, self.paused = client, client.address, []

    def listing(self):
        request = {"op": "worlds", "key": "key", "paused": self.paused, "by": "Ms Roe"}
        return self.client.request(request)

    def rows(self):
        return {it["name"]: it for it in self.listing()["students"]}

    def pause(self, *names):
        rows = self.rows()
        self.paused = [rows[name]["number"] for name in names]
        self.listing()

    def sees_leave(self, name):
        wait_for(lambda: not self.rows()[name]["present"])


@pytest.fixture(scope="module")
def teacher():
    """The service runs in this process, so that its waits can be shortened."""
    service = open_service(ServiceOptions("tcp://127.0.0.1:0", workers=1, operator_key="key"))
    stopped = threading.Event()
    (thread := threading.Thread(target=service.run, args=(stopped.is_set,))).start()
    try:
        with Client(service.port.address, timeout=120) as client:
            (teacher := Teacher(client)).listing()
            yield teacher
    finally:
        stopped.set()
        thread.join()


@contextmanager
def plain_student(teacher, **said):
    with plain(teacher.address) as socket:
        if said:
            assert ask(socket, {"op": "introduce", **said})["lobby"]
        world = ask(socket, {"op": "open", "scene": CORRIDOR})["world"]
        ask(socket, {"op": "reset", "world": world})
        yield lambda action: ask(socket, {"op": "step", "world": world, "action": [action]})


@pytest.fixture
def ana(teacher, monkeypatch):
    monkeypatch.setenv("ROBOSIM_NAME", "ana")
    with Client(teacher.address, timeout=120) as client:
        yield client
    teacher.pause()
    teacher.sees_leave("ana")


def test_a_client_with_no_name_gets_one_row_and_its_episodes_are_counted(teacher):
    with plain_student(teacher) as step, plain_student(teacher):
        for action in (RIGHT, RIGHT, UP, UP, UP, RIGHT):
            step(action)
        rows = teacher.rows()

    assert (rows["guest"]["scene"], rows["guest"]["scored"]) == ("corridor", True)
    assert rows["guest"]["run"]["latest"] == [[-2, 2, True], [-3, 3, False]]
    assert [rows[it]["run"]["steps"] for it in ("guest", "guest (2)")] == [6, 0]


def test_all_of_a_students_worlds_are_one_row(teacher, ana):
    with Client(teacher.address, timeout=120) as again:
        for world in (ana.open(CORRIDOR, 2), again.open(CORRIDOR, 3)):
            world.reset()
            world.step([RIGHT] * world.spec.copies)
            world.step([RIGHT] * world.spec.copies)
        rows = teacher.rows()

    assert [name for name in rows if name.startswith("ana")] == ["ana"]
    assert (rows["ana"]["run"]["steps"], rows["ana"]["run"]["episodes"]) == (10, 5)


def test_two_who_share_a_login_are_two_rows_and_a_new_run_takes_a_vacant_one(teacher):
    with plain_student(teacher, name="lab", process="1"):
        with plain_student(teacher, name="lab", process="2") as step:
            step(UP)
        teacher.sees_leave("lab (2)")
        with plain_student(teacher, name="lab", process="3", controller="new.py"):
            rows = teacher.rows()

    assert [name for name in rows if name.startswith("lab")] == ["lab", "lab (2)"]
    assert (rows["lab (2)"]["run"]["controller"], rows["lab (2)"]["run"]["steps"]) == ("new.py", 0)


def test_two_of_one_name_have_a_row_and_a_pause_each(teacher, monkeypatch):
    monkeypatch.setattr("robosim.service.viewers.LONGEST_HOLD", 0.05)
    with plain_student(teacher, name="eve") as first, plain_student(teacher, name="eve") as second:
        teacher.pause("eve")
        replies = first(RIGHT), second(RIGHT)
        teacher.pause()

    assert ["paused_by" in reply for reply in replies] == [True, False]


def test_two_python_programs_of_one_name_are_two_rows(teacher, ana, monkeypatch):
    ana.open(CORRIDOR)
    monkeypatch.setattr("robosim.client.introduction.main_process", 1)
    with Client(teacher.address, timeout=120) as other:
        other.open(CORRIDOR)

        assert {"ana", "ana (2)"} <= set(teacher.rows())


def test_a_service_is_not_told_the_login_or_the_host(monkeypatch):
    monkeypatch.delenv("ROBOSIM_NAME", raising=False)
    monkeypatch.setenv("LOGNAME", "jsmith")
    sent = []
    Attendance("").introduce(lambda it: sent.append(it) or {"lobby": False, "paused": False})

    assert sent[0]["name"] == "" and "jsmith" not in str(sent)
    guess = hashlib.sha256(f"{platform.node()}:{os.getpid()}".encode()).hexdigest()
    assert sent[0]["process"] not in guess


def test_what_a_student_reports_takes_the_place_of_counting(teacher, ana):
    report = {"op": "report", "controller": "sarsa", "steps": 70, "episodes": 9, "share": 0.25}
    (world := ana.open(CORRIDOR)).reset()
    ana.request({**report, "latest": [[-4.0, 4, 1]]})
    world.step([UP])
    run = teacher.rows()["ana"]["run"]

    assert (run["controller"], run["steps"], run["share"]) == ("sarsa", 70, 0.25)
    assert run["latest"] == [[-4, 4, True]]


@pytest.mark.slow
def test_a_finished_run_keeps_its_row_while_it_is_tested_or_shown(teacher, monkeypatch):
    def run_after(opener, scene=CORRIDOR, **report):
        with opener(teacher.address) as it:
            (client := getattr(it, "client", it)).open(scene)
            if report:
                client.request({"op": "report", **report})
        teacher.sees_leave("di")
        return teacher.rows()["di"]["run"]

    monkeypatch.setenv("ROBOSIM_NAME", "di")
    assert run_after(Access, stage="finished", tested=0.5)["tested"] == 0.5
    assert run_after(Access)["tested"] == 0.5
    assert run_after(Access, CORRIDOR | {"name": "hall"})["stage"] == "running"
    assert run_after(Access, stage="finished", tested=1.0)["tested"] == 1.0
    assert run_after(Client)["stage"] == "running"  # a loop of the student's own


def test_a_pause_holds_all_of_one_students_worlds_and_is_told_to_them(
    teacher, ana, capsys, monkeypatch
):
    monkeypatch.setattr("robosim.service.viewers.LONGEST_HOLD", 0)
    (first := ana.open(CORRIDOR)).reset()
    teacher.pause("ana")
    (later := ana.open(CORRIDOR)).reset()
    steps, seen = [it.start_step([UP]) for it in (first, later)], []

    def look_on():
        with plain_student(teacher, name="ben") as step:
            assert "paused_by" not in step(UP)
        seen.append([teacher.rows()[name]["run"]["steps"] for name in ("ana", "ben")])
        if len(seen) == 2:
            teacher.pause()

    ana.while_waiting.append(lambda: len(seen) < 2 and look_on())
    assert [ana.receive(it)["length"][0] for it in steps] == [1, 1]

    assert seen[1][0] == 0 < seen[1][1]
    said = capsys.readouterr().err.splitlines()
    assert [line.partition(",")[0] for line in said] == ["Paused by Ms Roe", "Resumed."]
    assert ana.paused_seconds > 0


def test_a_single_step_moves_each_of_a_paused_students_worlds_once(teacher, ana):
    worlds = [ana.open(CORRIDOR), ana.open(CORRIDOR)]
    for world in worlds:
        world.reset()
    teacher.pause("ana")
    steps = [it.start_step([UP]) for it in worlds]
    teacher.client.request({"op": "direct", "world": worlds[0].token, "until": 1})
    for world, step in zip(worlds, steps, strict=True):
        ana.receive(step)
        world.start_step([UP])
    worlds[0].client.open(CORRIDOR)  # which a step that had been let through would come before

    assert teacher.rows()["ana"]["run"]["steps"] == 2


def test_a_paused_plain_client_is_answered_before_its_deadline_and_told_why(teacher, monkeypatch):
    monkeypatch.setattr("robosim.service.viewers.LONGEST_HOLD", 0.05)
    with plain_student(teacher, name="cy") as step:
        teacher.pause("cy")
        held = step(RIGHT)
        teacher.pause()
        free = step(RIGHT)

    assert (held["ok"], held["state"], held["paused_by"]) == (True, [1], "Ms Roe")
    assert free["terminated"] == [True] and "paused_by" not in free


def test_a_pause_lapses_when_its_viewer_falls_silent(teacher, ana, monkeypatch):
    monkeypatch.setattr("robosim.service.viewers.LAPSE", 0.1)
    (world := ana.open(CORRIDOR)).reset()
    teacher.pause("ana")

    assert world.step([RIGHT])["state"][0] == 1


@pytest.mark.parametrize(
    "request_",
    [
        {"op": "introduce", "name": "x" * 201},
        {"op": "report", "share": 2},
        {"op": "report", "latest": [[1, 2]]},
        {"op": "worlds", "key": "guess", "paused": [1]},
    ],
)
def test_a_bad_introduction_report_or_pause_is_refused(teacher, request_):
    with plain(teacher.address) as socket:
        assert ask(socket, request_)["error"]["code"] in ("bad_request", "forbidden")
