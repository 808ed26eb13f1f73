"""`robosim check`: right rules pass however they are written, and mistakes get their names."""

import json

import pytest
import students
from driving import robosim as command

import robosim
from robosim.errors import BadInput


@pytest.fixture
def check(tmp_path):
    def check(source, rule):
        (tmp_path / "mine.py").write_text(source, "utf-8")
        return robosim.check(tmp_path / "mine.py", rule)

    return check


def names_of(findings):
    return " ".join(it["name"] for it in findings)


@pytest.mark.parametrize(("rule", "source", "form"), students.RIGHT.values(), ids=students.RIGHT)
def test_a_right_rule_passes(check, rule, source, form):
    result = check(source, rule)
    assert (result.passed, result.form, result.advice) == (True, form, []), result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "form"),
    [("q-learning", "Q-learning"), ("sarsa", "Sarsa"), ("td-lambda", "Sarsa(λ) with replacing")],
)
def test_the_rules_are_those_of_our_controllers(rule, form):
    result = robosim.check(rule, rule)
    assert result.passed and result.form.startswith(form) and not result.advice, result


@pytest.mark.parametrize(
    ("rule", "source", "names"), students.WRONG, ids=[it[2] for it in students.WRONG]
)
def test_a_mistake_is_named(check, rule, source, names):
    result = check(source, rule)
    assert not result.passed and names_of(result.mistakes) == names, result
    assert all(it["expected"] != it["got"] for it in result.mistakes if "got" in it)


@pytest.mark.parametrize(
    ("source", "names"), students.ADVISED, ids=[it[1] for it in students.ADVISED]
)
def test_a_habit_that_holds_a_run_back_passes_with_advice(check, source, names):
    result = check(source, "q-learning")
    assert result.passed and names_of(result.advice) == names, result


def test_the_numbers_can_be_followed_on_paper(check):
    result = check(students.edited(students.Q, "step.terminated", "False"), "q-learning")
    (mistake,) = result.mistakes
    old = [3, 6, 10][mistake["action"]]
    right, yours = old + 0.25 * (5 - old), old + 0.25 * (5 + 0.8 * 12 - old)
    assert (mistake["expected"], mistake["got"]) == pytest.approx((right, yours))
    assert f"= {old} + 0.25 × (5 − {old}) = {right:g}\n" in result.words
    assert "8, 12, 5" in result.words and result.words.endswith(f"= {yours:g}")


def test_an_exception_is_shown_with_its_line(check):
    result = check(students.edited(students.Q, "step.reward +", "step.rewrd +"), "q-learning")
    assert "mine.py, line 15: AttributeError" in result.words


def test_an_unknown_rule_is_refused(check):
    with pytest.raises(BadInput, match="did you mean 'q-learning'"):
        check(students.Q, "qlearning")


@pytest.mark.slow
def test_the_command_fails_a_wrong_file_and_its_prints_spoil_no_json(tmp_path):
    (tmp_path / "mine.py").write_text(students.Q + "        print(step)\n", "utf-8")
    done = command("check", "mine.py", "--as", "sarsa", "--json", cwd=tmp_path, status=1)
    assert names_of(json.loads(done.stdout)["mistakes"]) == "max-for-next-action"
    assert "is right" in command("check", "mine.py", "--as", "q-learning", cwd=tmp_path).stdout
