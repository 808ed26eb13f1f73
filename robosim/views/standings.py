"""A contest's results, for people who have nothing installed: a table, a film, and one page."""

import base64
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from PIL import Image, ImageDraw

from robosim import palette
from robosim.arrays import Data
from robosim.classroom.contest import Clip
from robosim.runs.writing import replacing
from robosim.studies.folder import write_sheet
from robosim.views import film
from robosim.views.live.controls import Markup, css, tag
from robosim.world.camera import Camera, photograph
from robosim.world.looks import Looks, Snapshot, ending_of
from robosim.world.telemetry import Notes

MOST_FILMED = 4
ALONE, BESIDE_OTHERS = (640, 480), (400, 300)  # pixels of a clip
CAPTION = 26  # pixels

TABLE_STYLE = """
.rs-standings { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
.rs-standings :is(th, td) { padding: 0.35em 0.5em; border-bottom: 1px solid #e3e6eb;
  text-align: left; vertical-align: top; white-space: nowrap }
.rs-standings th, .rs-standings small { color: #5b6472; font-weight: 400 }
.rs-standings .rs-name { font-weight: 600; white-space: normal; overflow-wrap: anywhere;
  min-width: 7em }
.rs-standings .rs-remark { color: #5b6472; white-space: normal; overflow-wrap: anywhere }
.rs-standings .rs-out { color: #b3261e }
.rs-dot { display: inline-block; width: 0.8em; height: 0.8em; border-radius: 50%;
  margin-right: 0.5em }
.rs-range { position: relative; height: 6px; min-width: 5em; margin: 3px 0; background: #eceef1;
  border-radius: 3px }
.rs-range div { position: absolute; height: 100%; min-width: 4px; border-radius: 3px;
  background: #2f6fde }
"""
PAGE_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #242933; max-width: 860px; margin: 2em auto;
  padding: 0 1em }
h1 { margin-bottom: 0; overflow-wrap: anywhere }
p, figcaption { color: #5b6472 }
figure { margin: 2em 0; text-align: center }
img { max-width: 100%; border-radius: 6px }
.rs-wide { overflow-x: auto }
"""


def table(rows: list[Data], colours: Mapping[str, palette.Colour], brief: bool = False) -> Markup:
    """Return the standings as HTML. A bar shows each interval, and `brief` only the bar."""
    judged = any(row["success_rate"] is not None for row in rows)
    ends = [end for row in rows for end in row["return_interval"] or ()]
    returns = min(ends, default=0), max(ends, default=1)

    def figure(value: float, interval: tuple | None, span: tuple, form: str) -> Markup:
        if not interval:
            return tag("td", format(value, form))
        low, high = ((end - span[0]) / (span[1] - span[0] or 1) for end in interval)
        bar = tag("div", style=f"left: calc({low:.1%} - 2px); width: {high - low:.1%}")
        words = "" if brief else f" ({interval[0]:{form}} to {interval[1]:{form}})"
        return tag("td", format(value, form), tag("small", words), tag("div.range", bar))

    def cells(row: Data) -> Iterator[Markup]:
        colour = colours.get(row["name"])
        dot = tag("span.dot", style=f"background: {css(colour)}") if colour else ""
        yield tag("td", row["rank"] or "–")
        yield tag("td.name", dot, row["name"])
        if row["rank"] is None:
            style = "td.remark.out" if row["reason"] else "td.remark"
            yield tag(style, row["status"] if brief and row["reason"] else remark(row), colspan=3)
            return
        if judged:
            yield figure(row["success_rate"], row["success_interval"], (0, 1), ".0%")
        yield figure(row["mean_return"], row["return_interval"], returns, "z.4g")
        yield tag("td.remark", f"{row['episodes']} played" if brief else remark(row))

    titles = [
        "",
        "Entrant",
        *(["Success"] if judged else []),
        "Mean return",
        "" if brief else "Training",
    ]
    head = tag("tr", *(tag("th", title) for title in titles))
    return tag("table.standings", head, *(tag("tr", *cells(row)) for row in rows))


def remark(row: Data) -> str:
    """Say what else there is to know of an entrant: why it is out, or how much it has trained."""
    if row["reason"]:
        return f"{row['status']}: {row['reason']}"
    if row["status"] != "ok":
        return f"{row['status']}, {row['training_steps']:,} steps"
    words = f"{row['training_steps']:,} steps" if row["training_steps"] else "no training"
    if row["earlier_steps"]:
        words = f"{row['earlier_steps']:,} steps, before the contest"
    return words + (f"; late for {row['late_steps']:,}" if row["late_steps"] else "")


def write_ranking(path: Path, rows: list[Data]) -> None:
    """Write the standings as CSV, with two columns for each interval."""

    def cells(row: Data) -> Iterator[tuple[str, object]]:
        for key, value in row.items():
            if key.endswith("_interval"):
                ends = (key.replace("interval", end) for end in ("low", "high"))
                yield from zip(ends, value or ("", ""), strict=True)
            else:
                yield key, "" if value is None else value

    sheet = [dict(cells(row)) for row in rows]
    write_sheet(path, sheet[0], (row.values() for row in sheet))


def write_page(
    path: Path, title: str, rules: str, standings: Markup, gif: Path | None, caption: str
) -> None:
    """Write one page with no script, that needs no other file."""
    key = (
        "Entrants are ranked by success, and then by mean return. The bars are 95% intervals over "
        "the test's episodes. They leave out the luck of training, which was run once."
    )
    body = [tag("h1", title), tag("p", rules), tag("div.wide", standings), tag("p", key)]
    if gif:
        data = base64.b64encode(gif.read_bytes()).decode()
        picture = Markup(f'<img alt="A film of the test" src="data:image/gif;base64,{data}">')
        body.append(tag("figure", picture, tag("figcaption", caption)))
    head = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        tag("title", title),
        tag("style", Markup(PAGE_STYLE + TABLE_STYLE)),
    ]
    with replacing(path) as draft:
        draft.write_text("\n".join([*head, *body, "</html>\n"]), encoding="utf-8")


def snapshot(looks: Looks, clip: Clip, gone: float) -> Snapshot:
    """Return a clip as it is when so many steps have gone, even between two of them."""
    last = len(clip.looks) - 1
    gone = min(gone, last)
    before, after = math.floor(gone), math.ceil(gone)
    look = clip.looks[after]
    if gone > before:
        look = looks.glide(clip.looks[before], look, gone - before)
    ending = ending_of(looks.spec, clip.outcome) if gone == last else None
    return Snapshot(look, [(past, Notes()) for past in clip.looks[:after]], ending=ending)


def write_clips(path: Path, looks: Looks, clips: list[Clip]) -> None:
    """Film some clips side by side, on one clock."""
    (width, height), across = (BESIDE_OTHERS, 2) if len(clips) > 1 else (ALONE, 1)
    fixed = looks.fixed()
    background = film.BACKGROUND if fixed else palette.LIGHT
    cameras = [Camera(width, height - CAPTION, fixed, background) for _ in clips]
    (timing,) = film.timings([max(len(clip.looks) for clip in clips) - 1], looks)
    sheet = Image.new("RGB", (across * width, math.ceil(len(clips) / across) * height), film.NIGHT)
    pen, lettering, ended = ImageDraw.Draw(sheet), film.font(14, bold=True), set()

    def picture(gone: float) -> Image.Image:
        for number, (clip, camera) in enumerate(zip(clips, cameras, strict=True)):
            if number in ended:
                continue
            left, top = number % across * width, number // across * height
            now, steps = snapshot(looks, clip, gone), min(gone, len(clip.looks) - 1)
            sheet.paste(Image.fromarray(photograph(camera, looks, now)), (left, top + CAPTION))
            pen.rectangle((left, top, left + width - 1, top + CAPTION - 1), film.NIGHT)
            clock = f"{steps * looks.spec.dt:.1f} s" if looks.spec.dt else f"step {steps:.0f}"
            if now.ending:
                ended.add(number)
                clock = f"{now.ending[0]}, {clock}"
            title = film.shortened(clip.title, lettering, width / 2 - 10)
            middle = top + CAPTION / 2
            pen.text((left + 10, middle), title, palette.LIGHT, lettering, "lm")
            pen.text((left + width - 10, middle), clock, film.MUTED, film.font(13), "rm")
        return sheet.copy()

    *playing, end = [picture(gone) for shot in timing.shots for gone in shot.tolist()]
    frames = [film.FilmFrame(still, film.FRAME_SECONDS) for still in playing]
    film.write_frames(path, [*frames, film.FilmFrame(end, film.LAST_PAUSE)], [*playing[::40], end])
