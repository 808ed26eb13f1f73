"""What a test says: `eval`'s, and the short one with which training ends."""

import shlex
from pathlib import Path

from robosim.api.reporting import Reporting
from robosim.api.results import Result, engine_in_words, engine_of
from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.learning.diagnosis import Diagnosis, Inquiry, Trails
from robosim.learning.evaluation import Results
from robosim.learning.short_test import short_test
from robosim.runs.folder import Run
from robosim.world.scene import Scene


class Evaluation(Result):
    """What `robosim eval --json` gives. `each` has arrays, with an entry for each episode."""

    def __init__(self, run: Run, scene: Scene, each: Results) -> None:
        summary = {"controller": Path(run.plan.name).name, **each.summary(), **engine_of(scene)}
        words = _in_words(summary) + _figures_in_words(each) + engine_in_words(summary)
        super().__init__(summary, words)
        self.each = each


def verdict_on(client: Client, run: Run, to_resume: str, keep: bool) -> Result:
    """Test a run that has just learned, on the first of the episodes that `eval` plays.

    With `keep`, the score is added to the run's tests. Advice may offer the command `to_resume`.
    """
    assert run.spec
    plan, progress, trails = run.plan, run.progress, Trails()
    results, cut_at = short_test(client, plan, run.agent(), progress.steps, on_step=trails)
    test = {**Evaluation(run, plan.scene, results), "cut_at": cut_at}
    if keep:
        progress.tests.append(results.score_at(progress.steps))
        run.describe()
    reporting = Reporting(client, run, sent=len(progress.history))
    reporting.finish("finished", tested=test["success_rate"])
    words = _in_words(test) + _figures_in_words(results)
    found = None
    if cut_at:
        command = f"robosim eval {shlex.quote(str(run.folder))}"
        words += f"\nEpisodes were cut at {cut_at:,} steps; `{command}` plays them to the end."
    else:
        inquiry = Inquiry(client, plan, run.agent(), progress.steps, run.spec, results, trails)
        found = inquiry.diagnosis()
    if found:
        words += f"\n{_advice(found, to_resume)}"
    return Result(
        {"test": Result(test, _in_words(test)), "diagnosis": found and found._asdict()}, words
    )


def _advice(found: Diagnosis, to_resume: str) -> str:
    if found.flag.startswith("--resume"):
        cure = to_resume + found.flag.removeprefix("--resume")
    else:
        cure = f"a new run with {found.flag}"
    return f"The likeliest cause: {found.words}.\nTry {cure}"


def _in_words(summary: Data) -> str:
    if not summary["judged"]:
        return (
            f"Mean return: {summary['mean_return']:.4g} over {summary['episodes']} test episodes "
            f"of {summary['mean_steps']:.1f} steps."
        )
    low, high = summary["success_interval"]
    endings = ", ".join(f"{name} {count}" for name, count in summary["endings"].items())
    return (
        f"Success: {summary['success_rate']:.1%} of {summary['episodes']} test episodes "
        f"(95% interval {low:.1%} to {high:.1%}).\nEndings: {endings}. "
        f"Mean steps {summary['mean_steps']:.1f}, mean return {summary['mean_return']:.4g}."
    )


def _figures_in_words(results: Results) -> str:
    parts = [
        f"{name.replace('_', ' ')} "
        + (f"{value:.1%}" if unit == "share" else f"{value:.3g} {unit}".strip())
        for (name, value), unit in zip(
            results.pooled().items(), results.units.values(), strict=True
        )
        if value is not None
    ]
    words = ", ".join(parts)
    return words and f"\n{words[0].upper()}{words[1:]}."
