"""Studies: their files, their arithmetic, the textbook's figures, and where they run."""

import csv
import json
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from driving import robosim, train, wait_for
from hypothesis import given
from hypothesis import strategies as st

from robosim.api.studying import run_all
from robosim.checking import checked
from robosim.errors import BadInput
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.studies.answers import answers
from robosim.studies.batches import _judge, batches_of, run_batch
from robosim.studies.bootstrap import estimate
from robosim.studies.cases import STUDIES, Study, cases_of, read_study
from robosim.studies.findings import exponent, gather, growths, judge
from robosim.studies.folder import StudyFolder
from robosim.studies.measures import GreedyJudge
from robosim.studies.workers import run_on_cluster
from robosim.world.loader import load_scene
from robosim.world.world import build_world

SMALL = {"scenes": ["grid"], "controllers": ["q-learning"]}
OWN = """
import os
from robosim import Controller

class Own(Controller):
    def act(self, view):
        print("thinking")
        {}
        return self.rng.integers(self.spec.actions, size=self.spec.copies)
"""


def design(folder=STUDIES, **keys):
    study = checked({**SMALL, **keys}, Study)
    return study, cases_of(study, folder)


def findings_of(client, tmp_path, **keys):
    study, cases = design(**keys)
    batches = {case: batches_of(study, case) for case in cases}
    results = {c: [(it, run_batch(client, it, tmp_path)) for it in batches[c]] for c in cases}
    return judge(study, [gather(study, case, results[case]) for case in cases])


def judged(curves_of, **keys):
    """Judge curves that are made up for each case, with 10 steps between points."""
    study, cases = design(**keys)
    runs = []
    for case in cases:
        curves, size = curves_of(case)
        curves, (work,) = np.array(curves, float), batches_of(study, case)
        clock = np.tile(np.array(work.marks, float), (len(curves), 1))
        arrays = {f"curve/{name}": clock for name in ("steps", "episodes", "seconds")}
        arrays |= {"curve/return": curves, "size": np.array(size)}
        runs.append(gather(study, case, [(work, arrays)]))
    return judge(study, runs)


@pytest.mark.parametrize("path", sorted(STUDIES.glob("*.toml")), ids=lambda path: path.stem)
def test_every_bundled_study_spells_out(path):
    study = read_study(path)
    assert study.description
    assert len(cases_of(study, path.parent)) > 1


def test_keys_are_crossed_only_where_they_mean_something():
    vary = {"slip": [0.0, 0.2], "lambda": [0.1, 0.9], "reward": {"step": [-2.0]}}
    _, cases = design(controllers=["sarsa", "td-lambda"], vary=vary)
    assert [case.label for case in cases if case.world["slip"] == 0.2] == [
        "sarsa",
        "td-lambda (lambda 0.1)",
        "td-lambda (lambda 0.9)",
    ]
    assert (cases[-1].plan.scene.reward.step, cases[-1].plan.parameters.lambda_) == (-2, 0.9)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"seed_count": 3}, "unknown key 'seed_count'"),
        ({"vary": {"alhpa": [0.1]}}, "vary: .* did you mean 'alpha'"),
        ({"vary": {"alpha": 0.1}}, "give a list"),
        ({"vary": {"alpha": [2.0]}}, "alpha"),
        ({"vary": {key: [*range(99)] for key in "abcdefghijkl"}}, "past the limit"),
        ({"controllers": ["sarsa", "sarsa"]}, "comes twice"),
        ({"controllers": ["sarza"]}, "did you mean 'sarsa'"),
        ({"change": {"set": {"slop": 0.1}}}, "change: .* did you mean 'slip'"),
        ({"set": {"steps": 10, "episodes": 10}}, "not both"),
        ({"seeds": 100_000, "points": 1000}, "past the limit"),
    ],
)
def test_a_faulty_study_is_refused_before_it_runs(keys, complaint):
    with pytest.raises(BadInput, match=complaint):
        design(**keys)


KEYS = st.sampled_from(["alpha", "slip", "steps", "set", "at", "train", "reward.step", "scene", ""])
VALUES = st.recursive(
    st.integers(-1, 3) | st.floats() | st.booleans() | st.sampled_from(["grid", "sarsa", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(Study.__struct_fields__), VALUES, min_size=1, max_size=1))
def test_any_file_is_a_study_or_bad_input(keys):
    with suppress(BadInput):
        study, cases = design(**keys)
        assert sum(work.learners for work in batches_of(study, cases[0])) == study.seeds


@pytest.mark.parametrize("runs", [6, 40])
def test_intervals_cover_the_truth_and_noise_is_rarely_a_difference(runs):
    rng = np.random.default_rng(0)
    estimates = [estimate(rng.normal(size=runs)) for _ in range(300)]
    assert 0.9 < np.mean([low < 0 < high for low, high in (it.interval for it in estimates)]) < 0.99
    assert np.mean([a.differs_from(b) for a, b in pairwise(estimates)]) < 0.09
    assert estimates[0].differs_from(estimate(rng.normal(4, size=runs)))


def test_convergence_stability_and_recovery_on_paper():
    curves = [
        [0, 9, 0, 9, 9, 7, 9, 9, 0, 0, 9, 9],  # the first 9 is a fluke
        [0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0],
    ]
    change = {"at": 0.66, "target": 8, "set": {"slip": 0.1}}
    keys = {"set": {"steps": 120}, "points": 12, "seeds": 2, "target": 8, "hold": 2}
    findings = judged(lambda _: (curves, 1), **keys, change=change, window=[101, 120])
    figures = {name: it.tolist() for name, it in findings.cases[0].figures.items()}
    assert figures["steps_to_target"] == [40, np.inf]
    assert figures["steps_to_recover"] == [30, np.inf]
    assert (figures["held"][0], figures["wobble"][0]) == pytest.approx((4 / 5, 0.8))
    assert figures["score"] == [9, 0]
    assert "1 of 2" in [cell.text for cell in answers(findings)[1].tables[0].rows[0]]


def test_the_report_tells_noise_from_a_difference():
    rng, levels = np.random.default_rng(1), {0.1: 5.0, 0.2: 4.99, 0.3: 0.0}
    findings = judged(
        lambda case: (rng.normal(levels[case.setting["alpha"]], size=(20, 1)), 1),
        vary={"alpha": [*levels]},
        points=1,
    )
    said = answers(findings)[0].tables[0].verdict
    assert "Within the noise of it: q-learning (alpha 0." in said
    assert said.endswith("Clearly behind: q-learning (alpha 0.3).")


def test_scaling_recovers_a_power_law():
    findings = judged(
        lambda case: ([np.arange(1, 101) >= case.world["rows"] ** 2] * 20, case.world["rows"]),
        vary={"rows": [3, 6, 9]},
        set={"steps": 1000},
        points=100,
        target=1,
    )
    (trend,) = growths(findings)
    assert exponent(trend.lines["q-learning"], "steps_to_target").value == pytest.approx(2)


def test_the_greedy_measures_match_dynamic_programming():
    model = Model.from_message(build_world(load_scene("four-by-three")).model())
    best = model.action_values(dynamic.value_iteration(model).values)
    measures = GreedyJudge(model, 10_000).measures(np.array([best, np.zeros_like(best)]))
    at_random = dynamic.start_value(model, dynamic.policy_values(model, np.full(best.shape, 0.25)))
    assert measures["greedy_return"] == pytest.approx([0.7053, at_random], abs=1e-4)
    assert measures["detour"][0] == pytest.approx(1)


def test_a_fall_is_no_short_path(client):
    keys = {"layout": "PS..G", "marks": {"P": {"then": "end", "reward": -50.0}}, "step_limit": 40}
    left, right = np.eye(4)[[3] * 5], np.eye(4)[[1] * 5]

    measures = _judge(client, load_scene("grid", keys)).measures(np.array([left, right]))

    assert measures["greedy_steps"].tolist() == [40, 3]
    assert measures["detour"] == pytest.approx([40 / 3, 1])


def test_seeds_whose_tables_would_not_fit_together_are_split():
    large = {"rows": 500, "columns": 500, "obstacles": 0, "copies": 1}  # 16 MB of tables each
    study, (case,) = design(set=large, seeds=100, batch=100)

    assert [work.learners for work in batches_of(study, case)] == [31, 31, 31, 7]


def test_a_key_that_its_one_controller_never_reads_is_refused():
    with pytest.raises(BadInput, match="epsilon: actor-critic has no use for it"):
        design(controllers=[{"controller": "actor-critic", "set": {"epsilon": 0.3}}])
    design(controllers=["actor-critic", "sarsa"], set={"epsilon": 0.3})


@pytest.mark.slow
def test_a_batch_of_one_is_the_run_that_train_makes(client, tmp_path):
    keys = {"episodes": 5, "copies": 1}
    runs = findings_of(client, tmp_path, set=keys, seeds=1, seed=7, test_episodes=0).cases[0]
    episodes = train(client, "grid", seed=7, **keys)[1].history.episodes
    assert runs.curves["return"][0].tolist() == episodes["return"].tolist()
    assert runs.curves["steps"][0].tolist() == episodes["length"].cumsum().tolist()


def test_a_learner_that_finishes_early_learns_no_more_before_a_change(client, tmp_path):
    runs = findings_of(
        client,
        tmp_path,
        scenes=[{"scene": "random-walk", "set": {"states": 5}}],
        controllers=["dyna-q"],
        set={"episodes": 4, "planning_steps": 1},
        change={"set": {"reward": {"left": -7.0, "right": 7.0}}},
    ).cases[0]
    assert (runs.curves["updates"] == 2 * runs.curves["steps"]).all()
    assert (abs(runs.curves["return"]) == [1, 1, 7, 7]).all()
    assert len(set(runs.curves["steps"][:, 1])) > 1


def test_the_random_walk_gives_the_textbooks_error(client, tmp_path):
    keys = {"scenes": ["random-walk"], "controllers": ["prediction"], "test_episodes": 0}
    findings = findings_of(client, tmp_path, **keys, seeds=31, measure="rms_error", window=[1, 10])
    assert findings.cases[0].estimate("score").value == pytest.approx(0.265, abs=0.03)


@pytest.mark.slow
def test_the_bandit_gives_the_textbooks_reward(client, tmp_path):
    keys = {"scenes": ["bandit"], "controllers": ["bandit"], "test_episodes": 0, "points": 10}
    keys |= {"set": {"steps": 1000, "copies": 1}, "measure": "reward", "window": [901, 1000]}
    runs = findings_of(client, tmp_path, **keys, seeds=600).cases[0]
    assert runs.estimate("score").value == pytest.approx(1.37, abs=0.07)
    assert runs.estimate("mean_best_arm").value == pytest.approx(0.80, abs=0.04)


def test_a_study_never_writes_into_another_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(BadInput, match="holds something other"):
        StudyFolder(design()[0], tmp_path)


@pytest.mark.slow
def test_a_study_survives_failures_keeps_names_as_text_and_resumes(tmp_path):
    (tmp_path / "dies.py").write_text(OWN.format("os._exit(1)"))
    (tmp_path / "raises.py").write_text(OWN.format("1 / 0"))
    text = """scenes = ["grid"]
        controllers = ["dies.py", "raises.py", { name = "=<b>x", controller = "random" }]
        set = { steps = 200, copies = 4 }
        seeds = 1
        test_episodes = 0
        measure = "reward"
    """
    (tmp_path / "s.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    done = robosim("study", "s.toml", "--workers", 1, "--json", cwd=tmp_path, status=1)
    result = json.loads(done.stdout)
    assert (result["runs"], result["failed"], result["cases"][0]["score"]) == (3, 2, -1)
    page = (tmp_path / result["report"]).read_text()
    assert "raises.py, line 8: ZeroDivisionError" in page
    assert "its process died" in page
    assert "<b>" not in page
    assert "=&lt;b&gt;x" in page
    with (tmp_path / result["folder"] / "runs.csv").open() as file:
        assert [row["contender"] for row in csv.DictReader(file)] == ["dies", "raises", "'=<b>x"]

    study = read_study(tmp_path / "s.toml")
    folder, cases = StudyFolder(study, tmp_path / result["folder"]), cases_of(study, tmp_path)
    runs, reused = run_all(study, cases[2:], folder, None, None)
    assert (reused, runs[0].seeds) == (1, [0])


@pytest.mark.slow
def test_a_cluster_gives_the_same_figures_though_a_worker_is_killed(client, tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "own.py").write_text(OWN.format(""))
    keys = {"set": {"steps": 2400, "copies": 12}, "seeds": 3, "batch": 1, "test_episodes": 0}
    study, cases = design(tmp_path, controllers=["q-learning", "own.py"], **keys)
    batches = [work for case in cases for work in batches_of(study, case)]
    (tmp_path / "own.py").unlink()  # so it can only travel with its batch

    settings = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as cluster:
        address, scheduler = cluster.scheduler_address, cluster.scheduler
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--nthreads", "1", "--no-dashboard", "--host", "127.0.0.1", "--name"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        workers = {name: subprocess.Popen([*command, name], **quiet) for name in "ab"}
        try:
            wait_for(lambda: len(scheduler.workers) == 2)
            arrivals = run_on_cluster(batches, address, print)
            results = [next(arrivals)]
            busy = wait_for(lambda: [it.name for it in scheduler.workers.values() if it.processing])
            workers[busy[0]].kill()
            results += arrivals
            assert workers[busy[0]].wait() == -signal.SIGKILL
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()

    assert len(results) == len(batches)
    for work, remote in results:
        local = run_batch(client, work, tmp_path)
        assert remote.keys() == local.keys()
        for key in local.keys() - {"curve/seconds"}:
            np.testing.assert_array_equal(remote[key], local[key])


def test_short_episodes_that_end_first_do_not_flatter_a_curve(client, tmp_path):
    keys = {"steps": 64 * 60, "copies": 64, "time_limit": 0.4}  # 20 steps, which many do not last
    findings = findings_of(
        client, tmp_path, scenes=["cartpole"], controllers=["random"], set=keys, seeds=1, points=6
    )
    (lengths,) = findings.cases[0].curves["length"]
    assert np.isnan(lengths[0])  # only episodes of 10 steps or fewer had ended
    assert (lengths[1:] > 10).all()


def test_the_report_shows_settings_that_only_one_contender_takes(client, tmp_path):
    mine = str(STUDIES.parents[1] / "examples" / "my_learner.py")
    keys = {"controllers": ["q-learning", mine], "set": {"steps": 64, "initial_value": 5}}
    findings = findings_of(client, tmp_path, **keys, seeds=1, points=2)
    bundled, own = (row[1].text for row in answers(findings)[-1].tables[0].rows)
    assert "initial_value 5" in bundled and "initial_value" not in own
