"""A film of one test episode, played at several stages of a run beside its learning curve."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from robosim.client.connection import Client
from robosim.runs.folder import StoredRun
from robosim.runs.playback import captions, tests_of
from robosim.views.curves import Curves
from robosim.views.film import layout
from robosim.views.film.files import FRAME_SECONDS, Frame, check_film_path, timings, write_frames
from robosim.views.film.footage import Footage, Stage
from robosim.views.film.panel import Curve, Panel, stages_to_show
from robosim.views.replay import replay_of
from robosim.world.looks import looks_of
from robosim.world.scene import Scene

GROWING_FRAMES = 5  # in which the curve goes on to the next stage
PAUSE, LAST_PAUSE = 0.72, 2.4  # seconds, on an episode's end


def write_film(path: Path, client: Client, run: StoredRun, scene: Scene, seed: int) -> None:
    """Film the first test episode of a seed. How it goes has no say in which stages are shown."""
    check_film_path(path)
    progress = run.progress
    replay = replay_of(client, run, progress.policy, scene, seed)
    last = Stage(progress.policy_steps or progress.steps, replay, captions(run)[1])
    curves = Curves.of(run, tests_of(client, run))
    curve = Curve(curves, progress.steps, judged=bool(replay.spec.successes))
    stages = [
        Stage(
            steps,
            replay_of(client, run, progress.stages[steps], scene, seed),
            f"After {steps:,} steps",
        )
        for steps in stages_to_show(progress, curve)
    ]
    stages.append(last)

    panel = Panel(run, curve, stages, seed)
    lengths = [len(it.replay.steps) for it in stages]
    times = timings(lengths, looks_of(last.replay.spec, last.replay.scenery))
    footage = [Footage(stages, number, timing) for number, timing in enumerate(times)]
    samples = [_joined(it.picture(len(it) * 2 // 3), panel.picture(0)) for it in footage]
    samples.append(
        _joined(footage[-1].picture(len(footage[-1]) - 1), panel.picture(len(stages) - 1, True))
    )
    write_frames(path, _frames(footage, panel), samples)


def _frames(footage: list[Footage], panel: Panel) -> Iterator[Frame]:
    """The curve stands still while an episode plays, since nothing is learned in a test."""
    for number, views in enumerate(footage):
        beside = panel.picture(number)
        for frame in range(len(views) - 1):
            yield Frame(_joined(views.picture(frame), beside), FRAME_SECONDS)
        end, last = views.picture(len(views) - 1), views is footage[-1]
        yield Frame(_joined(end, panel.picture(number, ended=True)), LAST_PAUSE if last else PAUSE)
        for grown in np.linspace(0, 1, GROWING_FRAMES + 1)[1:] if not last else ():
            yield Frame(_joined(end, panel.picture(number, True, grown)), FRAME_SECONDS)


def _joined(view: Image.Image, panel: Image.Image) -> Image.Image:
    picture = Image.new("RGB", (layout.VIEW + layout.PANEL, layout.HEIGHT))
    picture.paste(view)
    picture.paste(panel, (layout.VIEW, 0))
    return picture
