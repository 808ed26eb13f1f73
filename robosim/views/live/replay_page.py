"""A film as one HTML file: the live view's 3-D picture, beside the film's own panel.

viser records what it would have sent to a page, and its player plays that back from the file.
Captions are not part of a 3-D scene, so each frame also calls the script in replay_page.html.
"""

import base64
import html
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from viser import _messages

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.palette import Colour
from robosim.runs.folder import StoredRun
from robosim.runs.writing import replacing
from robosim.text import one_line, printable
from robosim.views import film, trial_film
from robosim.views.live.controls import Controls, css
from robosim.views.live.page import open_page
from robosim.views.live.viewport import Viewport
from robosim.views.trial_log import has_trials
from robosim.world.looks import Looks, Snapshot, engine_of
from robosim.world.scene import Scene

TEMPLATE = Path(__file__).with_suffix(".html")
HEAD = '<meta charset="utf-8" />'  # in viser's player, before its scripts
FRAME_SECONDS = 0.04
EXTRA_SECONDS = 25.0  # that the last episode may take, beyond its time in a film
PANEL_SECONDS = 0.4  # between pictures of a panel that changes all the time


class Frame(NamedTuple):
    """One instant of a replay."""

    seconds: float  # for which it stays
    looks: Looks
    now: Snapshot
    panel: Image.Image
    stage: int  # or the number of its trial
    title: str
    clock: str
    footnote: str
    ending: tuple[str, Colour] | None


def write_replay(path: Path, client: Client, run: StoredRun, scene: Scene, seed: int) -> None:
    """A replay that is too large loses frames, evenly, until it fits. Its pauses stay."""
    frames_of = _trials if has_trials(run.progress.policy) else _stages
    frames, every = [*frames_of(client, run, scene, seed)], 1
    title = f"{Path(run.plan.name).name} on {run.plan.scene.name}"
    while len(page := _page(title, _thinned(frames, every))) > film.MOST_BYTES:
        if every > len(frames):
            raise BadInput(
                f"--out {path}: this scene's shapes and pictures alone take more than a replay's "
                f"{film.MOST_BYTES // 10**6} MB; write a .gif or an .mp4"
            )
        every = int(every * max(2, np.ceil(1.2 * len(page) / film.MOST_BYTES)))
    with replacing(path) as draft:
        draft.write_bytes(page)


def _stages(client: Client, run: StoredRun, scene: Scene, seed: int) -> Iterator[Frame]:
    stages, panel = film.stages_of(client, run, scene, seed)
    times = film.timings(*film.lengths_and_looks(stages), FRAME_SECONDS, EXTRA_SECONDS)
    for number, (stage, timing) in enumerate(zip(stages, times, strict=True)):
        episode, picture = film.Playthrough(stage, timing), panel.picture(number)
        for index in range(len(episode)):
            seconds, now, looks = FRAME_SECONDS, episode.snapshot(index), episode.looks
            ending = None
            if index == len(episode) - 1:
                seconds = film.LAST_PAUSE if stage is stages[-1] else film.PAUSE
                picture, ending = panel.picture(number, ended=True), film.result_of(stage.replay)
            words = number, stage.caption, episode.clock(index), engine_of(looks.spec)
            yield Frame(seconds, looks, now, picture, *words, ending)


def _trials(client: Client, run: StoredRun, scene: Scene, seed: int) -> Iterator[Frame]:
    painter = trial_film.Painter(run, trial_film.shots_of(client, run, scene, seed))
    for count, (number, tick, ended, seconds) in enumerate(painter.instants()):
        shot = painter.shots[number]
        if ended or not tick or count % round(PANEL_SECONDS / seconds) == 0:
            picture = painter.panel(number, tick, ended)
        words = number, shot.title, painter.clock(shot, tick), shot.footnote
        ending = shot.ending if ended else None
        yield Frame(seconds, shot.looks, shot.snapshot(tick), picture, *words, ending)


def _thinned(frames: list[Frame], every: int) -> list[Frame]:
    """Keep one frame in so many, and each episode's first and last, for as long in all."""
    kept: list[Frame] = []
    for number, frame in enumerate(frames):
        if number % every == 0 or frame.ending or kept[-1].ending:
            kept.append(frame)
        else:
            kept[-1] = kept[-1]._replace(seconds=kept[-1].seconds + frame.seconds)
    return kept


def _page(title: str, frames: list[Frame]) -> bytes:
    starts = np.cumsum([0, *(frame.seconds for frame in frames)]).round(3).tolist()
    # JSON may write < as an escape, so that no name can close the script that holds it.
    captions = json.dumps(_captions(frames, starts)).replace("<", r"\u003c")
    ours = f"<title>{html.escape(one_line(title, 80))}</title>{TEMPLATE.read_text('utf-8')}"
    player = _recorded(frames, starts)
    return player.replace(HEAD, f"{HEAD}{ours}<script>replay = {captions}</script>", 1).encode()


def _captions(frames: list[Frame], starts: list[float]) -> Data:
    """Return all that is shown around the 3-D picture, for the page's script."""
    panels = {id(frame.panel): frame.panel for frame in frames}
    places = {key: place for place, key in enumerate(panels)}
    captions = []
    stages: list[Data] = []
    for frame, start in zip(frames, starts, strict=False):
        if frame.stage == len(stages):
            stages.append({"title": frame.title, "start": start, "footnote": frame.footnote})
        if frame.ending:
            task = frame.looks.spec.details.get("description", "")
            sentences = f"{task} {' '.join(frame.looks.legend(frame.now))}"
            stages[-1]["legend"] = printable(sentences.strip())
        words, colour = frame.ending or ("", film.NIGHT)
        panel = places[id(frame.panel)]
        captions.append([frame.stage, panel, frame.clock, one_line(words, 60), css(colour)])
    return {"frames": captions, "stages": stages, "panels": [*map(_address_of, panels.values())]}


def _recorded(frames: list[Frame], starts: list[float]) -> str:
    """Draw each frame as the live view would, and return viser's player with all of that in it."""
    number = 0
    with open_page(0) as page, page.atomic():  # or each change would wake the server's thread
        viewport = Viewport(page, Controls(), lambda *_: None, clock=lambda: starts[number])
        viewport.show(frames[0].looks)
        viewport.draw(frames[0].now)
        recording = page.get_scene_serializer()
        # The script that paces a live tab has no place in a file.
        recording._messages = [each for each in recording._messages if "source" not in each[1]]
        for number, frame in enumerate(frames):
            viewport.looks = frame.looks
            viewport.draw(frame.now)
            recording._insert_message(_messages.RunJavascriptMessage(f"showFrame({number})"))
            recording.insert_sleep(frame.seconds)
        return recording.as_html(dark_mode=True)


def _address_of(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "webp", quality=80, method=1)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
