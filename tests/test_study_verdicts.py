"""A study compares like with like, and gives no figure that means nothing."""

import csv

import numpy as np
import pytest
from test_studies import design, findings_of, judged

from robosim.api.studying import conclude
from robosim.errors import BadInput
from robosim.studies.answers import answers
from robosim.studies.batches import batches_of
from robosim.studies.findings import gather, judge


def test_a_learner_that_levels_off_low_does_not_converge_first():
    curves = {"sarsa": [-60] * 10, "q-learning": [-2000] * 2 + [-200] * 3 + [-14] * 5}
    findings = judged(
        lambda case: ([curves[case.contender]] * 5, 1),
        controllers=[*curves],
        set={"steps": 100},
        points=10,
        seeds=5,
    )
    assert findings.problems[0].target == pytest.approx(-15.4)
    said = answers(findings)[1].tables[0].verdict
    assert said == "Fewest steps: q-learning. Never got there: sarsa."


def test_a_lucky_streak_is_not_convergence():
    curves = [[9, 9, 9, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 9, 9, 9, 0, 9, 9]]
    findings = judged(lambda _: (curves, 1), set={"steps": 100}, points=10, seeds=2, target=8)
    assert findings.cases[0].figures["steps_to_target"].tolist() == [np.inf, 50]


def test_a_curve_that_begins_late_still_has_a_beginning():
    findings = judged(lambda _: ([[np.nan] * 5 + [50, 60, 80, 100, 100]], 1), points=10, seeds=1)
    assert findings.problems[0].target == pytest.approx(95)


def test_variants_of_one_scene_share_a_table():
    findings = judged(
        lambda case: ([[-10 - 100 * case.world["slip"]]], 1),
        scenes=["grid", "cliff", {"scene": "grid", "name": "wide", "set": {"columns": 9}}],
        vary={"slip": [0.0, 0.1]},
        points=1,
        seeds=1,
    )
    results, speed = answers(findings)[:2]
    assert [table.title for table in results.tables] == ["grid", "cliff"]
    assert [(row[0].text, row[1].text) for row in results.tables[0].rows] == [
        ("grid (slip 0.0): q-learning", "−10"),
        ("grid (slip 0.1): q-learning", "−20"),
        ("wide (slip 0.0): q-learning", "−10"),
        ("wide (slip 0.1): q-learning", "−20"),
    ]
    assert speed.tables[1].columns[1] == "target"
    assert [row[1].text for row in speed.tables[1].rows] == ["−10.2", "−20.4"]


def test_a_contender_with_a_world_of_its_own_is_pointed_out():
    icy = {"controller": "sarsa", "set": {"slip": 0.3}}
    said = answers(judged(lambda _: ([[0]], 1), controllers=["q-learning", icy], points=1, seeds=1))
    assert "Their worlds differ in slip" in said[0].tables[0].verdict
    assert said[-1].tables[0].rows[1][1].text.endswith("slip 0.3")


def test_a_pole_that_stands_longer_is_the_better():
    keys = {"scenes": ["cartpole"], "controllers": ["random", "sarsa"], "measure": "length"}
    study, cases = design(**keys, set={"validation": False}, points=1, seeds=1)
    runs = []
    for case, length in zip(cases, (20.0, 500.0), strict=True):
        names = ("length", "steps", "episodes", "seconds")
        arrays = {f"curve/{name}": np.array([[length]]) for name in names} | {"size": np.array(1)}
        runs.append(gather(study, case, [(batches_of(study, case)[0], arrays)]))
    assert (
        answers(judge(study, runs))[0].tables[0].verdict.startswith("Best practice length: sarsa.")
    )


@pytest.mark.parametrize("scene", ["tiger", "bandit"])
def test_a_scene_with_no_way_to_succeed_has_no_success_rate(client, tmp_path, scene):
    keys = {"steps": 40, "copies": 1, "step_limit": 5}
    findings = findings_of(
        client, tmp_path, scenes=[scene], set=keys, seeds=1, points=2, also=["success"]
    )
    result, words = conclude(findings.study, findings.cases, tmp_path)
    said = [str(result["cases"]), words.rpartition("The report")[0]]
    said += [(tmp_path / name).read_text("utf-8") for name in ("runs.csv", "curves.csv")]
    said += [(tmp_path / name).read_text("utf-8") for name in ("summary.csv", "report.html")]
    assert all("return" in text and "success" not in text for text in said)
    with pytest.raises(BadInput, match="no way to succeed"):
        design(scenes=[scene], measure="success")


def test_two_seeds_give_no_interval(tmp_path):
    findings = judged(lambda _: ([[1, 2], [3, 7]], 1), set={"steps": 20}, points=2, seeds=2)
    conclude(findings.study, findings.cases, tmp_path)

    rows = list(csv.DictReader((tmp_path / "summary.csv").read_text("utf-8").splitlines()))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert rows and not any(row["low"] or row["high"] for row in rows)
    assert "95% " not in page and "<small>" not in page


def test_the_test_ranks_contenders_and_their_settings():
    """More exploring earns less in training, and here it learns the better policy."""
    study, cases = design(vary={"epsilon": [0.02 * n for n in range(9)]}, points=1, seeds=5)
    runs = []
    for case in cases:
        epsilon = np.full((5, 1), case.setting["epsilon"])
        arrays = {f"curve/{name}": epsilon + 1 for name in ("steps", "episodes", "seconds")}
        arrays |= {"curve/return": -epsilon, "test/0/success": epsilon[:, 0], "size": np.array(1)}
        runs.append(gather(study, case, [(batches_of(study, case)[0], arrays)]))

    said = {answer.name: answer for answer in answers(judge(study, runs))}
    assert said["results"].tables[0].rows[0][0].text == "q-learning (epsilon 0.16)"
    assert said["sensitivity"].tables[0].rows[0][1].text == "0.16"
    first, *_, last = answers(judge(study, runs[::8]))[0].tables[0].verdict.splitlines()
    assert first.startswith("Best test success: q-learning (epsilon 0.16).")
    assert last.startswith("Best training return: q-learning (epsilon 0.0).")


def test_a_sweep_holds_the_other_parameters_where_the_test_found_them_best():
    study, cases = design(vary={"epsilon": [0.0, 0.2], "alpha": [0.1, 0.5]}, points=1, seeds=5)
    runs = []
    for case in cases:
        epsilon = np.full((5, 1), case.setting["epsilon"])
        success = epsilon[:, 0] + case.setting["alpha"]
        arrays = {f"curve/{name}": epsilon + 1 for name in ("steps", "episodes", "seconds")}
        arrays |= {"curve/return": -epsilon, "test/0/success": success, "size": np.array(1)}
        runs.append(gather(study, case, [(batches_of(study, case)[0], arrays)]))

    said = {answer.name: answer for answer in answers(judge(study, runs))}
    assert [table.rows[0][2].text for table in said["sensitivity"].tables] == ["70%", "70%"]


def test_the_tests_return_breaks_a_tie_and_three_seeds_call_no_value_as_good():
    study, cases = design(vary={"epsilon": [0.0, 0.1, 0.4]}, points=1, seeds=3)
    runs, ones = [], np.ones((3, 1))
    for case, success, earned in zip(cases, (1, 1, 0), (-17, -13, -100), strict=True):
        arrays = {f"curve/{name}": ones for name in ("steps", "episodes", "seconds", "return")}
        arrays |= {"test/0/success": success * ones[:, 0], "test/0/return": earned * ones[:, 0]}
        runs.append(gather(study, case, [(batches_of(study, case)[0], arrays | {"size": 1})]))

    said = {answer.name: answer for answer in answers(judge(study, runs))}
    row = [cell.text for cell in said["sensitivity"].tables[0].rows[0]]
    assert row == ["q-learning", "0.1", "100%", "0.4", "0%", "too few runs to tell"]


def test_a_learner_that_arrives_once_and_late_is_not_the_steadiest():
    curves = {
        "sarsa": [[0] * 7 + [9] * 3] + [[0] * 10] * 4,
        "q-learning": [[9] * 8 + [7, 9]] * 5,
    }
    keys = {"set": {"steps": 100}, "points": 10, "seeds": 5, "target": 8}
    findings = judged(lambda case: (curves[case.contender], 1), controllers=[*curves], **keys)

    assert answers(findings)[2].tables[0].verdict.endswith(": q-learning. Clearly behind: sarsa.")


@pytest.mark.slow
def test_the_success_of_practice_is_left_out_or_called_practice(client, tmp_path):
    keys = {"scenes": ["cliff"], "set": {"episodes": 4}, "seeds": 1, "points": 2}
    plain, asked = (findings_of(client, tmp_path, **keys, also=it) for it in ([], ["success"]))

    assert np.isnan(plain.cases[0].curve("success")).all()
    assert "practice success" in answers(asked)[0].tables[0].columns
