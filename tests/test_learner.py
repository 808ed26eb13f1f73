"""A learner of one transition at a time, in the loop that runs many copies at once."""

from itertools import pairwise

import numpy as np
import pytest
import students
from driving import ROOT, here, played, train

import robosim
from robosim.errors import BadInput
from robosim.learning.controller import Agent
from robosim.training.catalogue import find_controller
from robosim.training.loop import TRAINING, Setup, open_batches, play
from robosim.training.plan import make_plan

EXAMPLES = ROOT / "examples"


@pytest.fixture
def written(tmp_path):
    def written(source):
        (tmp_path / "mine.py").write_text(source, "utf-8")
        return str(tmp_path / "mine.py")

    return written


def test_each_instance_meets_one_copys_steps_in_order_and_takes_its_next_actions(client):
    diaries = []

    class Diarist(robosim.Learner):
        def __init__(self):
            diaries.append(diary := [])
            self.diary = diary

        def act(self, state, allowed):
            return self.random.choice(allowed)

        def learn(self, step):
            self.q[step.state, step.action] += 1
            self.diary.append((step, step.next_action))

    _, progress = train(client, "maze", Diarist, steps=640, copies=32, train={"step_limit": 7})
    diaries = [it for it in diaries if it]
    assert [len(it) for it in diaries] == [20] * 32
    for diary in diaries:
        assert [step.ended for step, _ in diary] == [n % 7 == 6 for n in range(20)]
        for (step, chosen), (following, _) in pairwise(diary):
            assert not step.terminated
            assert step.ended or (following.state, following.action) == (step.next_state, chosen)
    assert np.array_equal(progress.policy["q"], progress.policy["visits"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (students.edited(students.Q, "state, allowed", "state"), r"act\(self, state, allowed\)"),
        (students.learning(""), r"needs a method learn\(self, step\)"),
        (students.Q + "    alpha = 0.5\n", r'use settings=\{"alpha"'),
        (students.Q + "    q = {}\n", "self.q is made for you"),
    ],
    ids=["act", "learn", "alpha", "q"],
)
def test_a_class_that_could_not_work_is_refused(written, source, cause):
    with pytest.raises(BadInput, match=cause):
        find_controller(written(source))


def test_a_file_named_without_its_ending_is_pointed_to(written):
    with pytest.raises(BadInput, match=r"for your own file, give .*mine\.py"):
        find_controller(written("").removesuffix(".py"))


@pytest.mark.slow
def test_values_that_would_not_be_saved_are_refused(client, written):
    own = "    def __init__(self):\n        self.mine = __import__('numpy').zeros((99, 4))\n"
    source = students.edited(students.Q, "self.q", "self.mine") + own
    with pytest.raises(BadInput, match=r"without using self\.q"):
        train(client, "grid", written(source), rows=1, columns=2, obstacles=0, steps=200, copies=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["first_learner", "first_sarsa", "first_traces"])
def test_the_examples_find_a_shortest_path_with_many_copies(client, name):
    keys = {"rows": 4, "columns": 4, "obstacles": 0, "steps": 12_800, "copies": 32, "alpha": 0.1}
    plan, progress = train(client, "grid", str(EXAMPLES / f"{name}.py"), epsilon=0.1, **keys)
    assert played(client, plan, progress, 4).length.tolist() == [6] * 4


@pytest.mark.slow
def test_a_run_repeats_resumes_and_is_tested_from_its_folder(address, written, tmp_path):
    options = {"steps": 3200, "copies": 16, "connect": address}
    first, second = (
        robosim.train("cliff", written(students.TRACES), out=tmp_path / it, **options)
        for it in "ab"
    )
    assert first.q.any() and np.array_equal(first.q, second.q)
    (tmp_path / "mine.py").unlink()
    here("train", tmp_path / "a", "--resume", "--steps", 4800, "--no-report", "--connect", address)
    assert robosim.load(tmp_path / "a").tables["visits"].sum() == 4800
    assert here("eval", tmp_path / "a", "--episodes", 2, "--connect", address)["episodes"] == 2


def test_seeds_of_a_study_learn_side_by_side_in_tables_of_their_own(client):
    plan = make_plan("maze", str(EXAMPLES / "first_sarsa.py"))
    agent = Agent(plan.parameters, learners=3)
    with open_batches(
        client, Setup(plan.controller, agent, plan.scene, 6, TRAINING, (0,))
    ) as batches:
        play(batches, lambda _: agent.steps < 90, lambda *_: None)
    assert agent.tables["visits"].sum(axis=(1, 2)).tolist() == [30, 30, 30]
