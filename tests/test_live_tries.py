"""Tries are named, scaled and timed truthfully, and what a person makes is kept."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from driving import press_ctrl_c, wait_for
from test_live_watching import learn_watched, tick_until, viewer  # noqa: F401
from visiting import Visitor, at_a_terminal

from robosim.api.controller_process import PullRewards, marks_of, started
from robosim.client.connection import Client
from robosim.runs.folder import StoredRun
from robosim.service.students import StudentTally
from robosim.training.loop import TRAINING, Setup, open_batches
from robosim.training.plan import make_plan
from robosim.training.progress import EPISODE, History, Progress
from robosim.views.live.convergence_tab import chart, limits, main_measure
from robosim.views.live.display_tab import FULL
from robosim.views.live.lobby import Row
from robosim.views.live.messages import Trial
from robosim.views.live.scene_editor import fields_of
from robosim.views.live.tries import Try, differences, settings_of
from robosim.world.loader import load_scene
from robosim.world.overlay import undotted
from robosim.world.schemas import for_training


def run_of(scene, controller=None, keys=None):
    plan = make_plan(scene, controller, undotted(keys or {}))
    return StoredRun(Path(), plan, Progress(plan.new_agent()))


def facts(scene, controller=None, keys=None):
    run = run_of(scene, controller, keys)
    return started(Trial(scene, keys=undotted(keys or {})), run, run.plan.scene, True)


def names(*tries):
    return differences([(number, settings_of(facts(*it))) for number, it in enumerate(tries, 1)])


def test_a_try_is_named_by_all_that_differs_and_nothing_else():
    assert names(("cliff", "sarsa"), ("cliff", "q-learning")) == [[], []]
    assert names(("grid", None, {"epsilon": 0.3, "obstacles": 3}), ("grid",)) == [
        ["ε 0.3", "obstacles 3"],
        ["ε 1 to 0.05 in 150,000 steps", "obstacles 12"],
    ]
    layouts = [("cliff", None, {"layout": it}) for it in ("S.\n.G", "S#\n.G", "S.\n.G")]
    assert names(*layouts) == [
        ["layout of try 1", "obstacles 0"],
        ["layout of try 2", "obstacles 1"],
        ["layout of try 1", "obstacles 0"],
    ]
    # Many of the arena's keys follow the speed by formulas.
    _, slow = names(("arena",), ("arena", None, {"robot.speed": 0.25}))
    assert slow == ["top speed 0.25 m/s"]
    assert names(("cartpole",), ("cartpole", None, {"pole_length": 2.0}))[1] == ["pole length 2 m"]
    assert names(("grid",), ("grid", None, {"steps": 5000}))[1] == ["steps 5,000"]  # ε follows
    assert names(("swingup",), ("swingup", "q-lambda"))[1][2:] == [
        *("validation on", "rise_time 20", "time limit 10 s", "reward of try 2")
    ]
    assert names(("swingup", "q-lambda"), ("swingup", "q-lambda", {"time_limit": 30.0}))[1] == [
        "time limit (test) 30 s"
    ]


def test_two_runs_of_one_student_have_different_names():
    row, named = Row(), []
    for tally in (StudentTally(controller="sarsa"), StudentTally(controller="sarsa")):
        row.take({"name": "ana", "scene": "cliff", "scored": True, "run": tally.collect()}, [], 0)
        named.append(row.run.name)

    assert named == ["ana: sarsa", "ana, run 2: sarsa"]


def test_changes_and_phases_are_marked_at_their_episodes():
    run, episodes = run_of("traps", "options"), np.zeros(100, EPISODE)
    episodes["step"], episodes["phase"][60:] = 10 * np.arange(1, 101), 1
    run.progress.history, run.progress.phase = History(episodes), 1
    slid = [(305, "epsilon", 0.5), (315, "epsilon", 0.25), (315, "skills.seek.alpha", 0.1)]
    run.progress.changes = [dict(zip(("step", "key", "value"), it, strict=True)) for it in slid]
    first, second, *_ = (it.name for it in run.plan.controller.phases(run.plan.parameters))

    assert Try("", episodes=100, marks=marks_of(run)).marked() == [
        ("a", 0, f"phase: {first} (practice)"),
        ("b", 30, "ε → 0.5 → 0.25; seek α → 0.1"),
        ("c", 60, f"phase: {second} (practice)"),
    ]


def test_a_terrible_start_is_cut_off_and_an_ordinary_one_is_not():
    episodes = np.arange(1.0, 501)

    def curve(start, end, count=500):
        return np.column_stack([episodes, end + (start - end) * np.exp(-episodes / 10)])[:count]

    low, high = limits([curve(-3000, -50), curve(-2000, -25), curve(-3000, -50, count=3)])
    assert -100 <= low < -50 and high == pytest.approx(-25)
    assert limits([rise := curve(-20, 30)]) == (rise[0, 1], rise[-1, 1])
    assert limits([fall := curve(0.3, 0)]) == (fall[-1, 1], fall[0, 1])  # it settles at 1e-12
    (flat := Try("")).add(np.tile([0.9, 10, 1], (5000, 1)))
    assert not {"▼", "▲"} & set(chart("return", [flat], main=False, lowest=True))


def test_no_line_joins_tests_that_are_far_apart():
    tests = [(episode, -13, 13, 1.0) for episode in (0, 400, 450, 500)]
    (run := Try("", practice=True, tests=tests)).add(np.tile([-50.0, 20, np.nan], (500, 1)))
    lines = re.findall(r'points="([^"]*)"[^>]*opacity="1"', chart("return", [run], True, True))

    assert [len(line.split()) for line in lines] == [1, 3]


def test_the_main_chart_and_the_latest_figures_show_what_has_been_learned():
    maze, cliff, lengths = Try(""), Try(""), np.repeat([1000.0, 20.0], 30)
    maze.add(np.column_stack([np.ones(60), lengths, np.ones(60)]))
    cliff.add(np.column_stack([-lengths, lengths, np.ones(60)]))

    assert (main_measure([maze]), main_measure([cliff])) == ("steps", "return")
    assert (maze.latest("steps"), cliff.latest("return")) == (20, -20)
    cliff.add(np.tile([-13.0, 13, 1], (100, 1)))
    cliff.add(np.tile([-15.0, 15, 1], (50, 1)))
    assert cliff.latest("return") == -14  # of the last 100


def test_a_field_sets_the_key_that_is_in_force_where_its_label_says():
    def plan_with(scene, label, value):
        controller = "q-lambda" if scene == "swingup" else None
        (key,) = [it.key for it, _ in fields_of(facts(scene, controller)) if it.label == label]
        return run_of(scene, controller, {key: value}).plan

    def time_limits(plan):
        validation = plan.budget.validation.scene["time_limit"]
        return for_training(plan.scene).time_limit, plan.scene.time_limit, validation

    shown = {it.label: value for it, value in fields_of(facts("swingup", "q-lambda"))}
    assert (shown["Time limit, s"], shown["Time limit, s (test)"]) == (10, 20)
    assert time_limits(plan_with("swingup", "Time limit, s", 4.0)) == (4, 20, 20)
    assert time_limits(plan_with("swingup", "Time limit, s (test)", 4.0)) == (10, 4, 20)
    assert time_limits(plan_with("swingup", "Time limit, s (validation)", 4.0)) == (10, 20, 4)
    plan = plan_with("balancer", "Obstacles (balance)", 2)
    assert plan.controller.phases(plan.parameters)[0].scene["scatter"] == 2


@pytest.mark.slow
def test_a_pause_is_no_time_learning(address, viewer, monkeypatch):  # noqa: F811
    clients, clock = [], SimpleNamespace(gone=0.0)
    clock.monotonic = clock.perf_counter = lambda: time.monotonic() + clock.gone

    def patient_client(address, timeout):
        clients.append(Client(address, timeout=1e5))
        return clients[0]

    monkeypatch.setattr("robosim.training.training.time", clock)
    monkeypatch.setattr("robosim.client.connection.time", clock)
    monkeypatch.setattr("test_live_watching.Client", patient_client)
    with ThreadPoolExecutor() as pool:
        viewer.pace.paused = True
        progress, done = learn_watched(address, viewer, pool, "maze", None, {"steps": 300})
        tick_until(viewer, lambda: any(asked.held for asked in [*clients[0]._pending.values()]))
        clock.gone = 3600.0
        viewer.leave()
        done.result()
    assert 0 < progress.seconds < 600


def test_leaving_the_wheel_goes_back_to_the_paused_episode(client, viewer):  # noqa: F811
    client.direct = False  # a step that a worker sends back is relayed only while it is awaited
    world = client.open(load_scene("grid", {"layout": "S...G"}))
    world.reset()
    viewer.show(world.token)
    viewer.pace.speed, steps = 16, [world.start_step([1])]
    tick_until(viewer, lambda: viewer.playback.past and viewer.playback.after.length == 1)
    client.receive(*steps)
    viewer.pace.paused = True
    viewer.hands.drive(True)
    tick_until(viewer, lambda: viewer.playback.past)
    assert (viewer.playback.after.look["cell"], viewer.pace.paused) == ([0, 0], False)
    viewer.hands.drive(False)
    viewer.tick()
    assert (viewer.playback.after.look["cell"], viewer.pace.paused) == ([0, 1], True)


@pytest.mark.slow
def test_no_edit_is_lost_to_a_restart_a_refusal_or_another_edit(tmp_path, address):
    settings = "--set", "obstacles=0", "--set", "rows=4", "--set", "columns=4"
    command = "watch", "grid", *settings, "--connect", address
    with at_a_terminal(*command, cwd=tmp_path) as (_, url), Visitor(url) as visitor:
        visitor.sees("Try 1 is in runs/grid-q-learning-1")
        visitor.sees("This episode: step")
        visitor.set("Click a cell to", "Move the start")
        visitor.click(0, -2)
        visitor.sees("Starting again")
        visitor.set("Click a cell to", "Add or remove a wall")
        visitor.click(2, -1)
        visitor.sees("obstacles 1")
        folder = re.search(r"Try \d is in ([\w/-]+)", visitor.html)[1]
        scene = load_scene(tmp_path / folder)
        assert (scene.layout, scene.start) == ("....\n..#.\nS...\n...G", (0, 2))

        visitor.set("Rows", 5)
        visitor.set("Obstacles", 99)
        visitor.set("Apply and restart")
        visitor.sees("99 would leave no path")
        visitor.set("Slippery")
        visitor.sees("chance of a slip 0.2")
        visitor.sees("Not applied yet: Rows; Obstacles")
        visitor.set("Obstacles", 1)
        visitor.set("Apply and restart")
        visitor.sees("rows 5")
        visitor.set("Save the scene")
        visitor.sees("Saved as grid-edited-1.toml")
        tries = len(re.findall('class="rs-try"', visitor.html))
    saved = load_scene(tmp_path / "grid-edited-1.toml")
    assert (saved.layout, saved.slip) == ("....\n..#.\nS...\n...G\n....", 0.2)
    assert len([*tmp_path.glob("runs/*")]) == tries  # one that was put off leaves no folder


@pytest.mark.slow
def test_settings_outlast_a_change_of_controller_and_are_those_that_a_restart_uses(
    tmp_path, address
):
    def parameters(controller):
        visitor.set("Controller", controller)
        visitor.sees(f"is in runs/maze-{controller}-1")
        return json.loads((tmp_path / f"runs/maze-{controller}-1/run.json").read_text())[
            "parameters"
        ]

    settings = "--set", "lambda=0.5", "--set", "epsilon={start=0.6, end=0.1, steps=50}"
    command = "watch", "maze", "-c", "td-lambda", *settings, "--steps", 200, "--no-report"
    with (
        at_a_terminal(*command, "--connect", address, cwd=tmp_path) as (_, url),
        Visitor(url) as visitor,
    ):
        visitor.set("Learning", FULL)
        visitor.sees("for the next restart")
        visitor.sees("ε = 0.6 at first")  # and not the 0.1 at which it ended
        visitor.set("α step size", 0.25)
        visitor.sees("α = 0.25")
        sarsa = parameters("sarsa")
        visitor.sees("sarsa does not use λ.")
        traces = parameters("q-lambda")
    assert (sarsa["alpha"], sarsa["epsilon"]["start"]) == (0.25, 0.6)
    assert (traces["alpha"], traces["lambda"]) == (0.25, 0.5)


def test_a_bandits_curve_has_a_point_for_each_pull_since_its_arms_were_new(client):
    def means(keys):
        plan, pulls = make_plan("bandit", None, keys | {"step_limit": 4}), PullRewards()
        setup = Setup(plan.controller, plan.new_agent(), plan.scene, 3, TRAINING, (0,))
        rewards = []
        with open_batches(client, setup) as (batch,):
            for _ in range(8):
                batch.send()
                pulls.add(batch, step := batch.receive())
                rewards.append(step.reward)
        return pulls.means(), np.array(rewards)

    curve, rewards = means({})
    assert curve == pytest.approx((rewards[:4] + rewards[4:]).mean(axis=1) / 2)
    curve, rewards = means({"means": [0.0, 1.0]})
    assert curve == pytest.approx(rewards.mean(axis=1))


@pytest.mark.slow
def test_ctrl_c_just_after_learning_keeps_the_report_and_says_what_is_missing(
    tmp_path, address, capfd
):
    command = "watch", "maze", "--episodes", 20, "--out", "run", "--connect", address
    with at_a_terminal(*command, cwd=tmp_path) as (process, url), Visitor(url) as visitor:
        visitor.set("Learning", FULL)
        wait_for(lambda: "Playing" in visitor.html)
        press_ctrl_c(process)
        assert "The report is run/report.png" in process.stdout.read()
    said = capfd.readouterr().err
    assert (tmp_path / "run/report.png").is_file()
    assert "Try 1 is in run" in said
    assert (tmp_path / "run/film.gif").is_file() or "robosim film run" in said
