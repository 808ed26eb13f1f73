"""A real rig as the world. The rig has no watchdog, so every cut of its motor is the host's."""

import csv
import json
import math
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from bench_rig import BenchRig
from driving import APART, ROBOSIM, WINDOWS, here, press_ctrl_c, wait_for
from serving import alive, pythons_of, workers_of
from visiting import Visitor

import robosim
from robosim.cli.app import app
from robosim.client.connection import Client
from robosim.client.private import Access
from robosim.errors import BadInput, Failure
from robosim.learning.controller import NO_FUNCTIONS
from robosim.runs.starting import new_run
from robosim.training.functions import open_world
from robosim.world.loader import load_scene

pytestmark = pytest.mark.slow

# Episodes of 20 steps, which are long ones for the host, so that a busy machine loses no reading.
BRIEF = {"controller": "q-lambda", "dt": 0.1, "time_limit": 2, "train.time_limit": 2}
FLAGS = [word for key, value in BRIEF.items() for word in ("--set", f"{key}={value}")]
PLUG = "socket" if WINDOWS else "terminal"
OWN_ENVIRONMENT = """
import gymnasium, numpy as np

def note(word):
    with open("diary.txt", "a") as diary:
        print(word, file=diary)

class Arm(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        note("open")

    def reset(self, seed=None, options=None):
        note("reset")
        return np.zeros(1, "f"), {}

    def step(self, action):
        note("step")
        return np.full(1, action / 2, "f"), float(action), False, False, {}

    def close(self):
        note("close")

gymnasium.register("Arm-v0", Arm, max_episode_steps=10)
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(run):
    with Path(run, "transitions.csv").open() as file:
        return list(csv.DictReader(file))


# One world, driven by hand.


@pytest.fixture(scope="module")
def wired():
    with BenchRig() as rig, Access(device=rig.port) as access:
        yield rig, access


@pytest.fixture
def rig(wired):
    rig, _ = wired
    rig.instead, rig.steps, rig.start_angle, rig.heard = {}, 0, math.pi, []
    rig.ready.set()
    return rig


@pytest.fixture
def opened(wired):
    """Steps last half a second for the host, so that a busy machine cannot make one look lost."""
    client = wired[1].client

    def opened(name="swingup", **keys):
        scene = load_scene(name, {"dt": 0.1, **keys}).on_device()
        return open_world(client, scene, NO_FUNCTIONS)

    yield opened
    for world in list(client.worlds):
        world.close()


def started(world):
    while "waiting" in (reply := world.reset()):
        pass
    return reply


def stepped(world, command):
    while "again" in (reply := world.step(command=[command])):
        pass
    return reply


def test_opening_a_world_moves_nothing_and_it_looks_like_the_simulation(rig, opened, wired):
    real = opened(delay=1).spec
    with wired[1].client.open("swingup", settings={"dt": 0.1, "delay": 1}) as simulated:
        assert (real.observation, real.states) == (
            simulated.spec.observation,
            simulated.spec.states,
        )
    assert real.one_body and rig.lines == []


def test_speeds_come_from_positions_and_ticks_and_whole_turns_are_dropped(rig, opened):
    world = opened()
    x, _, angle, _ = started(world)["observation"][0]

    def three_ticks_later(rig):
        rig.count += 2
        return b"%d %.6f %.6f\n" % (rig.count, x + 0.06, angle + 0.3 + 4 * math.pi)

    rig.instead = {1: three_ticks_later}
    if "again" in (reply := world.step(command=[2.5])):
        pytest.skip("the machine stalled")

    assert rig.shares == [0.25] and reply["ticks"] == 3
    assert reply["observation"][0, [1, 3]] == pytest.approx([0.2, 1.0], abs=1e-4)
    assert abs(reply["observation"][0, 2]) <= math.pi


def test_no_command_passes_the_cap(rig, opened):
    world = opened("lab-swingup", max_drive=0.3, dt=0.1, substeps=25)
    started(world)
    stepped(world, -1000)

    assert min(rig.shares) == -0.3 and max(rig.shares) <= 0


@pytest.mark.parametrize("keys", [{"track_limit": 0.1}, {"time_limit": 0.5}, {"rise_time": 0.5}])
def test_the_motor_is_cut_at_a_limit_and_no_episode_follows_unasked(rig, opened, keys):
    world = opened(**keys)
    started(world)
    while not stepped(world, 10)["outcome"][0]:
        pass

    assert rig.drive == 0 and rig.lines[-1] == "stop" and rig.lines.count("reset") == 1
    with pytest.raises(BadInput, match="only at a reset"):
        world.step([1])


def test_after_a_stall_the_motor_is_cut_and_the_stale_command_is_never_applied(rig, opened):
    world = opened()
    started(world)
    stepped(world, 10)
    wait_for(lambda: rig.drive == 0)

    assert world.step(command=[-10])["again"].all() and min(rig.shares) == 0
    assert stepped(world, -5)["length"] == 2 and min(rig.shares) == -0.5


@pytest.mark.parametrize("answer", [b"fault too hot\n", b"7 0.0\n", b""])
def test_a_fault_or_a_lost_reading_ends_only_the_episode(rig, opened, answer):
    world = opened()
    started(world)
    rig.instead = {1: answer}
    reply = stepped(world, 10)

    assert rig.drive == 0 and reply["terminated"] and reply["ticks"] == 0
    started(world)
    assert not stepped(world, 10)["outcome"]


def test_a_rig_that_faults_in_every_episode_is_given_up(rig, opened):
    world = opened()
    rig.instead = dict.fromkeys(range(2, 100, 2), b"fault end stop\n")
    for _ in range(6):
        started(world)
        assert not stepped(world, 10)["outcome"] and stepped(world, 10)["terminated"]

    with pytest.raises(Failure, match=r"end stop.* 6 episodes in a row"):
        started(world)
    assert rig.drive == 0


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"%d nan 3.1\n", "not a number"),
        (b"%d 13.2 3.1\n", "the cart jumped 13.2 m"),
        (b"-%d 0 3.1\n", "may have restarted"),
    ],
)
def test_nonsense_cuts_the_motor_and_ends_the_run(rig, opened, answer, words):
    world = opened()
    started(world)
    rig.instead = {1: lambda rig: answer % rig.count}
    with pytest.raises(Failure, match=words):
        stepped(world, 10)

    assert rig.drive == 0


def test_a_bad_command_cuts_the_motor(rig, opened):
    world = opened()
    started(world)
    stepped(world, 10)
    with pytest.raises(BadInput, match="finite"):
        world.step(command=[math.nan])

    assert rig.drive == 0


def test_a_rig_that_starts_beyond_the_limits_is_never_driven(rig, opened):
    with pytest.raises(Failure, match=r"starts beyond the limits.* 1[78]\d° from upright"):
        started(opened("cartpole"))

    assert rig.shares == []


def test_a_person_is_told_when_to_reset_the_rig_and_is_waited_for(rig, opened):
    rig.ready.clear()
    world = opened()
    (notice,) = wait_for(lambda: world.reset().get("notices"))

    assert "put the cart in the middle with the pole hanging still" in notice
    assert "waiting" in world.reset()
    rig.ready.set()
    assert "observation" in started(world) and rig.lines.count("reset") == 1


def test_no_other_client_reaches_the_rig(rig, wired):
    with Client(wired[1].address, timeout=60) as stranger:
        for more in ({}, {"key": "a guess"}):
            world = stranger.open("swingup", settings={"engine": "device"}, **more)
            with world, pytest.raises(BadInput, match="only the person who starts"):
                started(world)
        with pytest.raises(BadInput, match="unknown key"):
            stranger.open("swingup", settings={"device": rig.port})

    assert rig.lines == []


# Whole commands.


def test_a_table_from_simulation_is_tried_improved_and_recorded_on_one_body(capsys):
    here("train", "swingup", *FLAGS, "--steps", 2560, "--out", "sim", "--no-report")
    with BenchRig(force=1, boot=b"booting\r\n") as rig:
        device = "--device", rig.port
        result = here("train", "swingup", *FLAGS, "--steps", 50, "--reuse", "sim", *device)
        run, said = result["run"], capsys.readouterr().err
        kept = rows_of(run)

        assert rig.connections == 1 and rig.drive == 0
        assert rig.resets == math.ceil(50 / 20) + 3 and result["test"]["episodes"] == 3
        assert [float(row["action"]) * 2 - 1 for row in kept] == [*filter(None, rig.shares)]
        assert [row["step"] for row in kept] == [*map(str, range(1, 51)), *[""] * 60]
        assert said.index("will move, to learn") < said.index("closing test of 3 episodes")
        assert robosim.load(run).tables["visits"].sum() > robosim.load("sim").tables["visits"].sum()
        assert Path(run, "report.png").is_file()
        assert not any(rig.port.encode() in file.read_bytes() for file in Path(run).iterdir())

        for command in (["eval"], ["film"], ["train", "--resume", "--steps", 99]):
            with pytest.raises(BadInput, match="--device"):
                here(*command, run)
        with pytest.raises(BadInput, match="`reuse`"):
            robosim.train("sim", resume=True, steps=9999, device=rig.port)
        assert here("export", run)["checked"] and here("show", run)["engine"] == "device"
        assert here("eval", run, "--set", "engine=equations")["episodes"] == 200
        assert rig.connections == 1

        tried = here("eval", "sim", *device)
        assert (tried["engine"], tried["episodes"], rig.resets) == ("device", 3, 9)
        assert here("record", run, "--out", "one.csv", *device)["steps"] == 20 and rig.resets == 10


@pytest.mark.parametrize(
    ("scene", "keys", "words"),
    [
        ("grid", {}, "no cart-pole or rotary pendulum"),
        ("swingup", {"copies": 2}, "a real body has one"),
        ("swingup", {"validation": True}, "only to learn and to be tested"),
        ("swingup", {"steps": [100, 200]}, "give one number"),
        ("swingup", {"engine": "bullet"}, "`device` is the engine"),
    ],
)
def test_what_one_body_cannot_do_is_refused_before_it_moves(rig, wired, scene, keys, words):
    with pytest.raises(BadInput, match=words):
        new_run(wired[1].client, scene, None, keys, 0, None)

    assert rig.lines == [] and not Path("runs").exists()


def test_an_unplugged_or_missing_port_is_named_and_the_run_is_saved(tmp_path):
    rig = BenchRig(PLUG, force=1, instead={30: lambda rig: rig.unplug() or b""})
    with rig, pytest.raises(Failure, match="unplugged"):
        robosim.train("swingup", steps=100, settings=BRIEF, out="run", device=rig.port)
    with pytest.raises(BadInput, match="there is no port"):
        robosim.load("run").resume(device=tmp_path / "ttyUSB9")

    assert robosim.load("run").steps == len(rows_of("run")) == len([*filter(None, rig.shares)]) - 1


@pytest.mark.slow
def test_a_model_based_run_says_how_many_ticks_it_missed(capsys):
    command = ["train", "swingup", "--steps", "40", "--no-report", "--out", "run"]
    with BenchRig(missing=0.5) as rig:
        app([*command, "--device", rig.port], standalone_mode=False)
    missed = sum(int(row["ticks"]) - 1 for row in rows_of("run")[:40])

    assert missed > 0 and f"missed {missed} of the device's ticks" in capsys.readouterr().out


def test_an_error_in_the_controller_cuts_the_motor():
    class Clumsy(robosim.Learner):
        def act(self, state, allowed):
            return 1

        def learn(self, step):
            raise ZeroDivisionError

    with BenchRig() as rig, pytest.raises(ZeroDivisionError):
        robosim.train("swingup", Clumsy, out="run", device=rig.port)

    assert rig.drive == 0 and max(rig.shares) == 1 and len(rows_of("run")) == 1


@pytest.mark.parametrize("victim", ["interrupt", "controller", "service", "worker", "stuck-worker"])
def test_the_motor_is_cut_whichever_process_ends_and_no_transition_is_lost(victim):
    if WINDOWS and victim.endswith("worker"):
        pytest.skip("Wine cannot tell which worker holds the rig")
    with BenchRig(force=1) as rig:
        command = [*ROBOSIM, "train", "swingup", *FLAGS, "--device", rig.port, "--out", "run"]
        family = []

        def strike(rig):
            """This runs within a step, so the motor is on."""
            (service,), family[:] = pythons_of(trainer), trainer.children(recursive=True)
            connected = (each for each in workers_of(service) if holds(each, rig))
            if victim == "interrupt":
                press_ctrl_c(trainer)
            elif victim == "stuck-worker":  # which the service kills as it closes
                next(connected).suspend()
                service.terminate()
            elif victim == "worker":
                next(connected).kill()
            else:
                (service if victim == "service" else trainer).kill()
            return rig.reading()

        rig.instead = {30: strike}
        with psutil.Popen(command, stderr=subprocess.PIPE, text=True, **APART) as trainer:
            said = trainer.communicate(timeout=240)[1]
        wait_for(lambda: not any(map(alive, family)))

        assert rig.drive == 0 and rig.lines[-1] == "stop" and "Traceback" not in said
        kept = rows_of("run")
        assert len(kept) >= len([*filter(None, rig.shares)]) - 1
        if victim == "interrupt":
            assert f"--resume --device {rig.port}" in said
        if victim != "controller":
            assert robosim.load("run").steps == len(kept)
            return
        run = robosim.load("run").resume(len(kept) + 5, device=rig.port)
        assert run.tables["visits"].sum() >= run.steps == len(kept) + 5
        assert len([*filter(None, rig.shares)]) <= len(kept) + 1 + 5 + 60


def holds(process, rig):
    ends = (each.raddr for each in process.net_connections())
    return any(end and rig.port.endswith(f":{end.port}") for end in ends)


@pytest.mark.skipif(WINDOWS, reason="there is no Ctrl-Z")
def test_ctrl_z_stops_a_rig_that_is_being_watched():
    with BenchRig(real_time=True, force=1) as rig:
        command = [*ROBOSIM, "watch", "swingup", *FLAGS, "--device", rig.port, "--port", "0"]
        with psutil.Popen(command, stdin=subprocess.DEVNULL, process_group=0) as watcher:
            try:
                wait_for(lambda: rig.steps > 3, 120)
                watcher.send_signal(signal.SIGTSTP)
                wait_for(lambda: not any(map(alive, watcher.children())), 120)

                assert rig.drive == 0 and rig.lines[-1] == "stop"
            finally:
                watcher.kill()


def test_what_is_only_simulated_is_refused_for_a_rig():
    with BenchRig() as rig, pytest.raises(BadInput, match=r"push\W+ this is only simulated"):
        robosim.train("swingup", device=rig.port, settings={"push.force": 3})

    assert not rig.shares


def test_the_page_shows_the_rig_and_a_pause_cuts_its_motor():
    quiet = {"port": 0, "browser": False, "settings": BRIEF}
    with BenchRig(real_time=True, force=1) as rig:
        with (
            robosim.watch("swingup", device=rig.port, **quiet) as live,
            Visitor(live.url) as visitor,
        ):
            visitor.sees("engine: device")
            wait_for(lambda: rig.steps > 30)
            visitor.set("Pause")

            def still():
                heard = len(rig.heard)
                time.sleep(0.5)
                return len(rig.heard) == heard and rig.drive == 0

            wait_for(still)
            steps = rig.steps
            visitor.set("Resume")
            wait_for(lambda: rig.steps > steps + 10)

        assert rig.drive == 0 and rig.connections == 1


def test_model_based_learns_to_swing_the_rig_up_and_plans_with_the_motor_cut():
    with BenchRig(PLUG, missing=0.02, late=0.02) as rig:
        line = "train swingup -c model-based --set track_limit=0.4 --set time_limit=11 --no-report"
        result = here(*line.split(), "--device", rig.port)

    assert robosim.load(result["run"]).episodes["success"].sum() >= 3
    before_resets = [rig.lines[n - 1] for n, line in enumerate(rig.lines) if line == "reset"]
    assert {*before_resets} == {"stop"}
    assert np.mean([row["ticks"] != "1" for row in rows_of(result["run"])]) > 0.005


def test_a_gymnasium_environment_that_is_one_body_is_made_once_and_never_probed(monkeypatch):
    Path("own_arm.py").write_text(OWN_ENVIRONMENT)
    monkeypatch.setenv("ROBOSIM_GYM", "")
    command = [*ROBOSIM, "train", "gym:own_arm:Arm-v0", "--set", "one_body=true", "--steps", "40"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, timeout=240)
    diary = Path("diary.txt").read_text().split()

    assert diary == ["open", *(["reset", *["step"] * 10] * (4 + 3)), "close"], done.stderr
    assert len(rows_of(json.loads(done.stdout)["run"])) == 70 and "will move" in done.stderr
