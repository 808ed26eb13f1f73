"""Messages name flags and commands at a shell, and arguments and calls in Python."""

import ast
import inspect
import re
import shlex
from pathlib import Path

import pytest
from driving import ROOT, here
from hypothesis import given
from hypothesis import strategies as st

import robosim
from robosim.phrasing import at_shell, phrased

PAIRS = {
    'robosim eval ^"100^% sure^" --seed 3': 'robosim.evaluate("100% sure", seed=3)',
    "give --steps or --episodes, not both": "give `steps` or `episodes`, not both",
    "--out my runs/a: it exists; add --overwrite": 'out="my runs/a": it exists; add overwrite=True',
    "--set slip: no. Add --set lost=true.": 'settings["slip"]: no. Add settings={"lost": True}.',
    "use -c dqn, or leave -c out": 'use controller="dqn", or leave `controller` out',
    "--no-report: give --steps 80, or --keys DIR": "report=False: give steps=80, or keys=DIR",
    "`robosim eval 'a b'` plays them": '`robosim.evaluate("a b")` plays them',
    r'Try robosim train "C:\a b" --resume': r'Try robosim.train("C:\\a b", resume=True)',
    "To make it: robosim film runs/a": 'To make it: robosim.load("runs/a").film()',
}
UNCHANGED = [
    "robosim is serving",
    "`conda install -c conda-forge pybullet`",
    "dask worker tls://a:1 --nthreads 1",
    "unknown key '--steps' in runs/a--steps",
]


@pytest.mark.parametrize(("shell", "python"), [*PAIRS.items(), *((a, a) for a in UNCHANGED)])
def test_a_message_is_put_in_its_readers_terms(shell, python):
    assert phrased(shell) == phrased(python) == python
    with at_shell():
        assert phrased(shell) == shell


@given(st.text("ab /.'\"$é#;`(", min_size=1))
def test_a_folder_keeps_its_name_in_a_call(folder):
    call = ast.parse(
        phrased(f"robosim eval {shlex.quote(f'{folder}x')} --seed 3"), mode="eval"
    ).body

    assert ast.literal_eval(call.args[0]) == f"{folder}x" and call.keywords[0].arg == "seed"


@given(st.lists(st.sampled_from([*" '\"`:,\n\\a=", "--set", "-c", "robosim film", "--out"])))
def test_no_text_makes_it_fail(parts):
    assert isinstance(phrased("".join(parts)), str)


def messages_in(path):
    """Yield a file's sentences, with a word in place of each value. Docstrings are left out."""
    skipped = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Expr):
            skipped.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            skipped.update(node.values)
            yield "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values)
        elif isinstance(node, ast.Constant) and node not in skipped and " " in str(node.value):
            yield str(node.value)


@pytest.mark.slow
def test_every_flag_in_a_message_becomes_an_argument_that_exists():
    functions = [getattr(robosim, name) for name in dir(robosim)] + [*vars(robosim.Run).values()]
    known = {
        name
        for f in filter(inspect.isfunction, functions)
        for name in inspect.signature(f).parameters
    }
    known |= {"play_against", "play_every_game"}
    programs = {"phrasing.py", "node.py", "relay.py"}  # the last two have flags of their own
    paths = [*(ROOT / "robosim").rglob("*.py"), *(ROOT / "controllers").rglob("*.py")]
    paths = [path for path in paths if path.parent.name != "cli" and path.name not in programs]
    texts = [text for path in paths for text in messages_in(path) if "--nthreads" not in text]
    flags = {
        flag for text in texts for flag in re.findall(r"(?:^| )(--[a-z][a-z-]*)(?![\w-])", text)
    }

    assert len(flags) > 20
    assert [text for text in texts if re.search(r"(^| )--[a-z][a-z-]* ", phrased(text))] == []
    assert {re.search(r"\w+", phrased(flag))[0] for flag in flags} - known == set()


@pytest.mark.slow
def test_the_same_mistake_is_told_in_each_callers_terms(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run = robosim.train("maze", steps=64, out="my run")

    with pytest.raises(robosim.BadInput, match=r'^out="my run": .* add resume=True'):
        robosim.train("maze", out="my run")
    with pytest.raises(robosim.BadInput, match=r"^--out my run: .* add --resume"):
        here("train", "maze", "--out", "my run")
    run.resume()
    assert "A larger `steps`" in capsys.readouterr().err

    advice = repr(robosim.train("maze", steps=64, out="another run")).rpartition("\nTry ")[2]
    assert eval(advice).steps > 64 and Path("another run").is_dir()


@pytest.mark.slow
def test_a_service_that_python_started_answers_each_client_in_its_own_terms(monkeypatch):
    monkeypatch.setenv("ROBOSIM_GYM", "Pendulum-v1")  # training on it does not offer it
    with robosim.serve("tcp://127.0.0.1:0") as server, robosim.connect(server.address) as client:
        with pytest.raises(robosim.BadInput, match=r"robosim\.serve\(gym=ID\)"):
            client.open("gym:Pendulum-v1")
        with at_shell(), pytest.raises(robosim.BadInput, match="robosim serve --gym ID"):
            client.open("gym:Pendulum-v1")
