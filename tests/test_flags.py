"""Every flag of every command is obeyed or refused."""

import io
import shlex
import shutil
import socket
from pathlib import Path

import pytest
import typer
from driving import ROOT, files_in, here
from serving import serving, workers_of

from robosim.cli.app import app
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.phrasing import at_shell
from robosim.runs.folder import StoredRun

WIDE, TALL = "--set rows=3 --set columns=4", "--set rows=4 --set columns=3"
RUNS = {
    "wide": f"grid {WIDE} --set obstacles=0 --set step_limit=20 --steps 3200 --seed 2",
    "pole": "cartpole --steps 32",
    "player": "tic-tac-toe --steps 32",
    "idle": "grid -c random --steps 32",
    "tiger": "tiger -c q-learning --steps 32",
}


def plan_of(result):
    return StoredRun.open(Path(result["run"])).plan


def steps_of(line):
    return here("eval", *shlex.split(line))["mean_steps"]


def rows_in(file):
    return len(Path(file).read_text("utf-8").splitlines())


# Each command with what shows that its flags had their effect. The goal of `wide` is 5 steps away.
OBEYED = {
    "train grid --controller sarsa --steps 12 --copies 3 --seed 7 --set alpha=0.25 --out new "
    "--no-report": lambda it: (
        (it["run"], it["steps"], (plan := plan_of(it)).name) == ("new", 12, "sarsa")
        and (plan.budget.copies, plan.seed, plan.parameters.alpha) == (3, 7, 0.25)
        and not Path("new/report.png").exists()
    ),
    "train cliff --episodes 3 --no-report": lambda it: it["episodes"] == 3,
    "train wide --resume --steps 3232 --seed 2 --no-report": lambda it: it["steps"] == 3232,
    f"train grid {WIDE} --set obstacles=0 --steps 16 --reuse wide --no-report": lambda it: (
        StoredRun.open(Path(it["run"])).progress.policy["visits"].sum() == 3216
    ),
    "eval wide --episodes 3": lambda it: (it["episodes"], it["mean_steps"]) == (3, 5),
    "eval wide --set step_limit=2": lambda it: it["mean_steps"] == 2,
    "eval wide --scene near.toml": lambda it: it["mean_steps"] == 1,
    "eval wide --controller q-learning": lambda it: it["mean_steps"] == 5,
    "eval wide --controller random --seed 1": lambda it: (
        it["controller"] == "random" and 15 < it["mean_steps"] != steps_of("wide -c random")
    ),
    f"eval idle {TALL} --set obstacles=0": lambda it: it["controller"] == "random",
    "film wide --out new.gif --scene near.toml": lambda it: Path("new.gif").is_file(),
    "export wide --out near.py --overwrite": lambda it: "Policy" in Path("near.py").read_text(),
    "record wide --out new.csv --scene near.toml": lambda it: rows_in("new.csv") <= 3,
    "record wide --out new.csv --controller random --set step_limit=4": lambda it: (
        "random" in str(it) and 5 <= rows_in("new.csv") <= 6
    ),
    "record wide --out own.png --overwrite": lambda it: Path("own.png").stat().st_size > 1000,
    "show grid --out own.png --overwrite": lambda it: Path("own.png").stat().st_size > 1000,
    "film wide --out own.gif --overwrite": lambda it: Path("own.gif").stat().st_size > 1000,
    "sketch --out mine": lambda it: "void loop()" in Path("mine/mine.ino").read_text(),
    "node --out new.py": lambda it: "rclpy" in Path("new.py").read_text(),
    "show grid --set rows=20 --set columns=2 --set obstacles=0": lambda it: it["states"] == 40,
    "solve near.toml --set gamma=0.5": lambda it: (it["discount"], it["path_steps"]) == (0.5, 1),
    "solve near.toml --method random-policy": lambda it: it["start_value"] < -2,
    "play player --check": lambda it: it["losses"] > 0,
    "keygen keys --client ana": lambda it: it["clients"] == [str(Path("keys/clients/ana"))],
    "study tiny.toml --seeds 2 --workers 1 --out new": lambda it: (
        (it["runs"], it["folder"]) == (2, "new")
    ),
}

REFUSED = {
    "train wide --resume --steps 9999 --controller sarsa": "trained by q-learning",
    "train wide --resume --steps 9999 --controller mine.py": "trained by q-learning",
    "train wide --resume --steps 9999 --seed 1": "has the seed 2",
    "train wide --resume --steps 9999 --seed 0": "has the seed 2",
    "train wide --resume --steps 9999 --reuse wide": "give one",
    "train wide --resume --steps 9999 --out pole": "its own folder",
    "train wide --resume --steps 9999 --set initial_value=5": "made already",
    "train wide --resume --steps 9999 --set slip=0.5": "unknown key",
    "train wide --resume --set alpha=0.9": "is finished",
    "train wide --resume --copies 2": "is finished",
    "train grid --resume --out wide": "another scene",
    "train grid --steps 5 --episodes 5": "not both",
    "train grid --steps 5 --set steps=6": "disagree",
    "train grid -c sarsa --set controller=random": "only one",
    "train grid --set train.lambda=0.5": "unknown key for q-learning",
    "train grid --set train.sarsa.alpha=0.5": "unknown key for q-learning",
    "train grid -c random --set alpha=0.5": "has no use for it",
    "train grid --episodes 5 --set validation=true": "budget in steps",
    f"train grid {TALL} --set obstacles=0 --reuse wide": r"were \[3 × row; 4 × column\]",
    f"train grid {WIDE} --set obstacles=0 --reuse wide --set initial_value=3": "initial values",
    "train grid -c sarsa --reuse wide": "are for q-learning",
    "train grid -c random --reuse idle": "no table",
    "train grid --keys keys": "add --connect",
    "train grid --connect ''": "empty",
    "train swingup --device ''": "empty",
    "train swingup --set engine=device": "Name its port with --device",
    **{
        f"{command} --device no-port --connect {{closed}}": "leave --connect out"
        for command in ("train swingup", "eval pole", "watch swingup", "record pole --out new.csv")
    },
    "train grid -c ''": "empty",
    "eval wide -c sarsa": "not the controller that trained",
    "eval wide -c no_such_file.py": "no such file",
    "eval wide -c rnadom": "did you mean 'random'",
    "eval wide --set train.slip=0.5": "for training",
    "eval wide --set controller=random": "for training",
    "eval wide --set alpha=0.5": "unknown key",
    f"eval wide {TALL}": r"here are \[4 × row; 3 × column\]",
    f"eval wide {TALL} --physical": "mean something else",
    "eval wide --physical --set as=grid": "leave one",
    "eval pole --physical": "is a cartpole",
    "eval wide --physical --scene arena": "is a rover",
    "eval wide --scene cartpole": "learned a grid",
    "eval tiger --scene swapped.pomdp": "the actions were",
    "eval wide --keys keys": "add --connect",
    "eval wide --connect ''": "empty",
    "film wide --controller random": "trained by q-learning",
    "film wide --set train.slip=0.5": "for training",
    f"film wide {TALL}": "mean something else",
    "watch wide --controller sarsa": "trained by q-learning",
    "watch wide --set train.slip=0.5": "for training",
    "watch wide --resume --seed 1": "has the seed 2",
    **{
        f"watch wide {flag}": "only played"
        for flag in ("--steps 5", "--episodes 5", "--copies 5", "--out new", "--reuse wide")
    },
    "watch pole --physical": "is a cartpole",
    "watch arena --physical": "is a rover",
    "watch wide --report": "only played",
    "watch wide --browser": "no display",
    "watch wide --keys keys": "add --connect",
    "export wide --controller sarsa": "trained by q-learning",
    "export wide --out near.py": "not an unchanged export",
    "record wide --out new.png --band 2": "--band",
    "record wide --out new.png --beside sarsa": "must learn first",
    "record wide --out new.png --keys keys": "add --connect",
    "record wide --out new.png --connect ''": "empty",
    "sketch --out own.ino": "exists already",
    "check-rig cartpole --device {closed}": "needs the pole to hang",
    "check-rig furuta --device ''": "empty",
    "check-rig furuta --device {closed} --set time_limit=3": "no task",
    "rehearse cliff --port 0": "a cart-pole or a rotary pendulum",
    "rehearse furuta --port 0 --set max_drive=0.5": "for the host",
    "bridge arena --seed -1": "greater than or equal to 0",
    "bridge arena --python no-such-python": "no such program",
    "bridge arena --connect ''": "empty",
    "bridge arena --keys keys": "add --connect",
    "show grid --set train.slip=0.5": "does not train",
    "film wide --out own.gif": "add --overwrite",
    "train wide --resume --steps 3300 --set validation=true": "over half",
    "show grid --overwrite": "without --out",
    "show grid --out own.png": "add --overwrite",
    "record wide --out own.png": "add --overwrite",
    "show grid --out new.txt": "ends in",
    "solve grid --set train.slip=0.5": "does not depend",
    "solve grid --set step_limit=3": "does not depend",
    "solve grid --set gamma=0.5 --set discount=0.9": "another name",
    "study tiny.toml --workers 2 --cluster {closed}": "started by Dask",
    "play player --check --side o": "both sides",
    "play player --against gnubg": "no such program",
    "play player --against gnubg --page": "on both sides",
    "play player --games 5": "only --against",
    "play player --check --seed 1": "both sides",
    "play player --controller random": "trained by",
    "contest grid random --out new --students 2": "add --connect",
    "contest grid random --out new --keys keys": "add --connect",
    "contest grid random --out new --connect ''": "empty",
    "contest grid random --out new --port 0": "without --watch",
    "contest grid random --out new --no-browser": "without --watch",
    "contest grid random --out new --time-limit nan": "seconds above 0",
    "contest grid random --out new --set alpha=0.5": "unknown key",
    "contest grid random --out near.py": "it is a file",
    "contest grid rnadom --out new": "did you mean 'random'",
    "contest grid mine.py --out new": "no such learner",
    "contest grid program: --out new": "needs a command",
    "contest grid --out new": "from 1 to 500 entrants",
    "join random --connect ''": "empty",
    "join random --connect {closed} --keys nowhere": "there is no client.key_secret",
    "serve --port 0": "without --watch",
    "serve --no-browser": "without --watch",
    "serve --scenes nowhere": "no such folder",
    "serve --lines tcp://0.0.0.0:0": "use 127.0.0.1",
    "serve --lines 5556": "write an address",
    "serve --lines tcp://127.0.0.1:0 --keys keys": "without a key",
}

# Flags that need a test of their own, and the file that has it.
ELSEWHERE = {
    "test_flags.py": ["show --seed", "film --seed", "serve --workers", "serve --gym"],
    "test_live_commands.py": ["watch --connect", "watch --port", "watch --gui", "serve --watch"],
    "test_contest.py": [
        f"contest --{flag}" for flag in ("steps", "episodes", "seed", "watch", "overwrite")
    ],
    "test_rehearsal.py": ["rehearse --seed"],
    "test_check.py": ["check --as"],
    "test_recording.py": ["record --seed"],
    "test_ros.py": [
        f"bridge --{it}"
        for it in ("episodes", "set", "rate", "lockstep", "stamped", "remap", "network")
    ],
    "test_faults.py": ["serve --patience"],
    "serving.py": ["serve --bind"],
    "test_service.py": ["serve --max-worlds", "serve --max-memory", "serve --grace"],
    "test_service_keys.py": ["serve --keys"],
}


def test_every_flag_has_a_test():
    lines = [shlex.split(line) for line in [*OBEYED, *REFUSED]]
    tested = {(words[0], word) for words in lines for word in words}
    for file, flags in ELSEWHERE.items():
        for command, flag in map(str.split, flags):
            assert f'"{flag}"' in (ROOT / "tests" / file).read_text("utf-8"), flag
            tested.add((command, flag))

    for name, command in typer.main.get_command(app).commands.items():
        for flag in command.params:
            names = [*flag.opts, *flag.secondary_opts]
            # Every command here is given --json, and a hidden flag is not for users.
            if names[0].startswith("-") and names != ["--json"] and not flag.hidden:
                assert any((name, it) in tested for it in names), f"{name} {names[0]}"


@pytest.fixture(scope="module")
def made(tmp_path_factory, address):
    folder = tmp_path_factory.mktemp("flags")
    for name, line in RUNS.items():
        here("train", *line.split(), "--out", folder / name, "--no-report", "--connect", address)
    (folder / "near.toml").write_text('kind = "grid"\nlayout = "....\\n....\\n..SG"')
    for name in ("near.py", "own.png", "own.gif", "own.ino"):
        (folder / name).write_text("# a person's own, made with Matplotlib")
    (folder / "tiny.toml").write_text(
        'scenes = ["near.toml"]\ncontrollers = ["random"]\nset.steps = 320'
    )
    (folder / "swapped.pomdp").write_text(
        "discount: 0.9\nvalues: reward\nstates: 2\nactions: c b a\nobservations: 2\n"
        "T: *\nuniform\nO: *\nuniform\nR: * : * : * : * 1\n"
    )
    return folder


@pytest.fixture
def home(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "home"))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


def words_of(line, address):
    words = shlex.split(line)
    shared = words[0] in ("train", "eval", "watch", "record")
    shared &= not {"--keys", "--connect"} & {*words}
    return words + ["--connect", address] * shared + ["--port", "0"] * (words[0] == "watch")


@pytest.mark.parametrize("line", OBEYED)
def test_a_flag_is_obeyed(home, address, line):
    assert OBEYED[line](result := here(*words_of(line, address))), result


@pytest.mark.parametrize("line", REFUSED)
def test_a_flag_is_refused_and_nothing_changes(home, address, line):
    before = files_in(home)
    with (
        at_shell(),
        socket.socket() as ours,
        pytest.raises((BadInput, typer.BadParameter), match=REFUSED[line]),
    ):
        ours.bind(("127.0.0.1", 0))
        line = line.format(closed=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
        binding = ["--bind", "tcp://127.0.0.1:0"] * line.startswith("serve")
        app(words_of(line, address) + binding, standalone_mode=False)

    assert files_in(home) == before


@pytest.mark.slow
def test_resume_finds_the_run_of_the_seed_that_was_given(home, address):
    command = ["train", "cliff", "--no-report", "--connect", address]
    first, _ = (here(*command, "--steps", 32, "--seed", seed)["run"] for seed in (1, 2))

    assert here(*command, "--steps", 64, "--seed", 1, "--resume")["run"] == first
    with pytest.raises(BadInput, match="no run of cliff with the seed 3"):
        here(*command, "--seed", 3, "--resume")


@pytest.mark.slow
def test_a_seed_decides_what_is_shown_and_filmed(home, capsys):
    anywhere = ["--set", "start=random"]
    for seed in "01":
        app(["show", "maze", *anywhere, "--seed", seed], standalone_mode=False)
        here("film", "wide", *anywhere, "--seed", seed, "--out", f"{seed}.gif")

    first, second = (it for it in capsys.readouterr().out.splitlines() if "first state" in it)
    assert first != second
    assert Path("0.gif").read_bytes() != Path("1.gif").read_bytes()


@pytest.mark.parametrize(("side", "opening"), [("x", "Your move, as X"), ("o", "X takes")])
def test_x_moves_first(home, monkeypatch, capsys, side, opening):
    monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))

    assert here("play", "player", "--side", side) == {"result": "unfinished"}
    assert opening in capsys.readouterr().err


def test_serve_offers_an_environment_and_shares_its_workers():
    with serving("--workers", 1, "--gym", "Taxi-v4") as service, Client(service.address, 60) as it:
        worlds = [it.open("cliff") for _ in range(4)]

        assert all(world.reset()["ok"] for world in worlds)
        assert len(workers_of(service.process)) < 4
        assert it.open("gym:Taxi-v4").spec.states == 500
