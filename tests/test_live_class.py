"""A class of three with keys, as their teacher sees it in a browser."""

import subprocess
import threading
from contextlib import contextmanager

import pytest
import zmq
from driving import APART, ROBOSIM, press_ctrl_c, wait_for
from serving import ask, plain
from visiting import Visitor, at_a_terminal

from robosim.client.keys import CLIENT_SECRET, SERVICE_KEY, make_keys, public_key, secret_key

HOSTILE = "<img src=x onerror=go()>"
CORRIDOR = {"kind": "grid", "layout": "S.G", "name": "corridor"}
LEFT, RIGHT = 3, 1


@contextmanager
def trainer(address, keys, cwd):
    """`robosim train`, in two batches. Yields what returns all that it has said so far."""
    command = ["train", "cliff", "-c", "sarsa", "--steps", 10**9, "--copies", 32, "--out", "run"]
    command += ["--connect", address, "--keys", keys]
    with (
        (cwd / "said").open("w") as said,
        subprocess.Popen(
            [*ROBOSIM, *map(str, command)], cwd=cwd, stdout=said, stderr=said, **APART
        ) as process,
    ):
        try:
            yield (cwd / "said").read_text
        finally:
            press_ctrl_c(process)


@contextmanager
def plain_student(address, keys, action, **said):
    """A REQ socket with the manual's deadline, which repeats one action. Yields its replies."""
    replies, stopped = [], threading.Event()

    def work():
        with zmq.Context.instance().socket(zmq.REQ) as socket:
            socket.curve_secretkey = secret = secret_key(keys / CLIENT_SECRET)
            socket.curve_publickey = zmq.curve_public(secret)
            socket.curve_serverkey = public_key(keys / SERVICE_KEY)
            socket.rcvtimeo, socket.linger = 20_000, 0
            socket.connect(address)
            if said:
                ask(socket, {"op": "introduce", **said})
            world = ask(socket, {"op": "open", "scene": {**CORRIDOR, "step_limit": 4}})["world"]
            ask(socket, {"op": "reset", "world": world})
            while not stopped.wait(0.05):
                replies.append(ask(socket, {"op": "step", "world": world, "action": [action]}))

    (thread := threading.Thread(target=work)).start()
    try:
        yield replies
        assert thread.is_alive()
    finally:
        stopped.set()
        thread.join()


def rows_of(page):
    cells = "rows => rows.map(row => [...row.cells].map(it => it.textContent))"
    return {name: rest for name, *rest in page.locator("tr[data-student]").evaluate_all(cells)}


def pick(page, name):
    page.locator(f"tr[data-student={name}]").dispatch_event("pointerdown")
    page.locator("body").dispatch_event("pointerup")
    page.sees(f"{name}: ")


@pytest.mark.slow
def test_a_teacher_sees_three_students_pauses_two_and_closes_the_page(
    browse, tmp_path, monkeypatch
):
    ana, ben, cy = make_keys(tmp_path / "keys", ["ana", "ben", "cy"])
    monkeypatch.setenv("ROBOSIM_NAME", "Ms Roe")  # which a student's key overrides
    command = ("serve", "--bind", "tcp://127.0.0.1:0", "--watch", "--keys", "keys")
    with at_a_terminal(*command, cwd=tmp_path) as (process, address):
        url = process.stdout.readline().split()[-1]
        page = browse(url.rsplit("/", 2)[0], width=1400)
        page.sees("lacks the page's secret")
        page.goto(url)
        page.sees("Each student who connects")
        assert "Drive by hand" not in page.text  # there is no world to drive in
        with (
            plain_student(address, ben, RIGHT, name="ana", controller=HOSTILE) as bens,
            plain_student(address, cy, LEFT) as cys,
            trainer(address, ana, tmp_path) as told,
        ):
            wait_for(lambda: rows_of(page).get("ana", ["–"] * 4)[3] != "–")
            pick(page, "ana")
            page.press("Pause")
            wait_for(lambda: "Paused by Ms Roe" in told())
            pick(page, "cy")
            page.press("Pause")
            page.sees("one step every 10 s")
            began = len(bens), len(cys)

            page.reload()
            wait_for(lambda: "paused_by" in cys[-1])
            rows = wait_for(lambda: rows_of(page))
            assert list(rows) == ["ana", "ben", "cy"]
            assert rows["ana"][1].startswith("paused") and rows["ana"][0] == "sarsa on cliff"
            assert float(rows["ana"][2]) <= -13 and rows["ana"][3].endswith("%")
            assert rows["ben"][0] == f"{HOSTILE} on corridor"
            assert (rows["ben"][2:], rows["cy"][2:]) == (["-2", "100%"], ["-4", "0%"])
            assert len(cys) - began[1] <= 3 < len(bens) - began[0]
            assert page.url == url and "Resumed" not in told()

            page.become_a_phone()
            row = wait_for(page.locator("tr[data-student=ana]").bounding_box)
            assert row["width"] < 390 and page.cut_off == []
            page.touch((200, row["y"] + row["height"] / 2))
            page.sees("ana: ")

            page.close()
            wait_for(lambda: "Resumed" in told() and "paused_by" not in cys[-1])
        assert all(reply["ok"] for reply in cys)


@pytest.mark.slow
def test_no_student_is_held_unawares_or_shown_as_running_once_gone(tmp_path):
    command = ("serve", "--bind", "tcp://127.0.0.1:0", "--watch")
    with (
        at_a_terminal(*command, cwd=tmp_path) as (process, address),
        Visitor(process.stdout.readline().split()[-1]) as teacher,
        plain(address) as ana,
        plain(address) as ben,
    ):
        for name, socket in {"ana": ana, "ben": ben}.items():
            ask(socket, {"op": "introduce", "name": name})
            world = ask(socket, {"op": "open", "scene": CORRIDOR})["world"]
            ask(socket, {"op": "reset", "world": world})
        teacher.sees('data-student="ben"')
        teacher.sees(">Full speed<")
        teacher.set("Learning", "Follow")
        teacher.set("Drive by hand")
        wait_for(lambda: ask(ana, {"op": "introduce", "name": "ana"})["paused"])

        teacher.set("Student", "ben")
        teacher.sees("ben: unnamed")
        teacher.sees(">Full speed<")
        assert not ask(ana, {"op": "introduce", "name": "ana"})["paused"]

        teacher.set("Pause")
        teacher.sees("paused, 0 steps")
        ben.close()
        teacher.sees(">Left<")
