import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Annotated, Any

from typer import Option

from robosim.cli import options
from robosim.cli.output import report


def evaluate(
    folder: options.RunFolder,
    scene: options.OtherScene = None,
    episodes: Annotated[int, Option(min=1, max=10**6, help="How many episodes to play.")] = 200,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    physical: Annotated[
        bool, Option("--physical", help="Build the run's grid in Bullet, and let a robot drive it.")
    ] = False,
    controller: options.OwnController = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Test a run's policy on episodes that it has never seen."""
    from robosim.service.access import Access

    with Access(connect, keys) as access, redirect_stdout(sys.stderr if as_json else sys.stdout):
        from robosim.cli.running import draw_report
        from robosim.learning import evaluation
        from robosim.runs.folder import Run
        from robosim.runs.transfer import scene_for
        from robosim.scene.overlay import parse_settings

        run, client = Run.open(folder, controller), access.client
        trained, given = run.plan.scene, parse_settings(settings or [])
        test = scene_for(run, scene, given | ({"as": "rover"} if physical else {}))
        play = partial(
            evaluation.evaluate, client, run.plan.controller, episodes=episodes, seed=seed
        )
        summary = play(run.mind(), test).summary()
        words = summary_in_words(summary)
        if (trained.kind, test.kind) == ("grid", "rover"):
            predicted = summary["predicted_success_rate"] = play(run.mind(), trained).success.mean()
            verdict = (
                f"The grid predicts {predicted:.0%} success; the physical robot has "
                f"{summary['success_rate']:.0%}, in {episodes} episodes."
            )
            picture = draw_report(client, run, test, "report-physical.png", verdict)
            words += f"\n{verdict}\nThe report is in {picture}"
    report(summary, words, as_json)


def summary_in_words(summary: dict[str, Any]) -> str:
    if not summary["judged"]:
        return (
            f"Mean return: {summary['mean_return']:.4g} over {summary['episodes']} test episodes "
            f"of {summary['mean_steps']:.1f} steps."
        )
    low, high = summary["success_interval"]
    endings = ", ".join(f"{name} {count}" for name, count in summary["outcomes"].items())
    return (
        f"Success: {summary['success_rate']:.1%} of {summary['episodes']} test episodes "
        f"(95% interval {low:.1%} to {high:.1%}).\nEndings: {endings}. "
        f"Mean steps {summary['mean_steps']:.1f}, mean return {summary['mean_return']:.4g}."
    )
