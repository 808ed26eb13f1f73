"""What the panel is made of: controls that carry actions back, and HTML with its text escaped."""

import base64
import io
from collections import deque
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from PIL import Image as Pillow
from viser import GuiApi

from robosim.arrays import Image
from robosim.checking import checked
from robosim.errors import about, unknown
from robosim.palette import Colour
from robosim.text import printable

MOST_WAITING = 200


class Controls:
    """Carries what people do on the page to the viewer's own thread, and checks it on the way.

    viser enforces none of a control's limits, and calls back from a thread of its own.
    """

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], object]] = deque(maxlen=MOST_WAITING)

    def later(self, act: Callable[[Any], object]) -> Any:
        """Return a callback that queues its event for `act`."""

        async def callback(event: Any) -> None:
            self._waiting.append(partial(act, event))

        return callback

    def on_click(self, button: Any, act: Callable[[], object]) -> None:
        button.on_click(self.later(lambda _: act()))

    def on_value(self, handle: Any, kind: Any, act: Callable[[Any], object]) -> None:
        """Act on values of this kind that a person gives, but not on those that we set."""

        def check(value: Any) -> None:
            with about(handle.label):
                value = checked(value, kind)
                if value not in getattr(handle, "options", [value]):
                    raise unknown("choice", value, handle.options)
            act(value)

        async def callback(event: Any) -> None:
            if event.client_id is not None:
                self._waiting.append(partial(check, handle.value))

        (handle.on_click if hasattr(handle, "on_click") else handle.on_update)(callback)

    def take(self) -> list[Callable[[], object]]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]


class Markup(str):
    """HTML that `tag` has made. Any other string is only text."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """Return an HTML element. Names come from other people, so all text is escaped here.

    `name` may end in classes, as in "div.card.wide". In attributes, _ stands for -.
    """
    name, *classes = name.split(".")
    if name == "svg" and "width" in attributes:  # so that it can shrink to fit a phone
        attributes.setdefault("viewBox", f"0 0 {attributes['width']} {attributes['height']}")
    if classes:
        attributes["class"] = " ".join(f"rs-{style}" for style in classes)
    pairs = "".join(
        f' {key.replace("_", "-")}="{_text(value)}"' for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else _text(child) for child in children)
    return Markup(f"<{name}{pairs}>{inner}</{name}>")


def _text(value: object) -> str:
    return escape(printable(str(value)))


def css(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def png_address(image: Image) -> str:
    file = io.BytesIO()
    Pillow.fromarray(image).save(file, "png", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def heading(title: str, remark: object = "") -> Markup:
    return tag("div.heading", tag("b", title), tag("span", remark))


def hint(*text: object) -> Markup:
    return tag("div.hint", *text)


class Slot:
    """A place in the panel. Nothing else in the live view hands HTML to the page."""

    def __init__(self, gui: GuiApi, *parts: object, order: float | None = None) -> None:
        self._handle = gui.add_html(str(tag("div.slot", *parts)), order=order)
        self.order = self._handle.order

    def move_to(self, order: float) -> None:
        self.order = self._handle.order = order

    def show(self, *parts: object) -> None:
        self._handle.content = str(tag("div.slot", *parts))


STYLE = tag(
    "style",
    Markup("""
.rs-slot { padding: 0 12px; font-size: 12px; line-height: 17px; color: #242933;
  font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
.rs-slot svg { display: block; font-size: 10px; fill: #5b6472; overflow: visible }
.rs-slot svg:not(.rs-clipped) { max-width: 100%; height: auto }
.rs-slot svg.rs-clipped { overflow: hidden }
.rs-heading { display: flex; justify-content: space-between; gap: 12px; padding: 6px 0 3px }
.rs-heading b { white-space: nowrap }
.rs-heading span, .rs-hint, .rs-figures small, .rs-state span { color: #5b6472 }
.rs-hint { font-size: 11px; line-height: 15px; padding: 1px 0 6px }
.rs-title { display: flex; justify-content: space-between; align-items: center; gap: 0 8px }
.rs-title b { font-size: 15px; line-height: 24px }
.rs-line { white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
.rs-engine { color: #5b6472; font-size: 11px; white-space: nowrap; margin-left: auto }
.rs-pill { color: white; font-size: 11px; font-weight: 600; border-radius: 9px; padding: 1px 9px;
  white-space: nowrap }
.rs-track { position: relative; height: 4px; background: #eceef1; border-radius: 3px }
.rs-track div { position: absolute; height: 100%; border-radius: 3px }
.rs-figures { display: flex; justify-content: space-between; gap: 8px; padding: 5px 0 2px;
  white-space: nowrap }
.rs-figures div { display: flex; flex-wrap: wrap; align-items: baseline }
.rs-figures b { font-size: 14px; padding-right: 4px }
.rs-figures small { font-size: 11px }
.rs-notice { background: #fff4e0; border-radius: 4px; padding: 1px 8px; margin-bottom: 3px }
.rs-state { display: grid; grid-template-columns: 1fr 1fr; column-gap: 14px; font-size: 11px }
.rs-state div { display: flex; justify-content: space-between; gap: 6px;
  border-bottom: 1px solid #eceef1 }
.rs-state b { font-weight: 600 }
.rs-state .rs-listed { display: block; grid-column: span 2 }
.rs-rules { display: grid; grid-template-rows: repeat(3, minmax(30px, auto)); gap: 2px;
  font-size: 11px; line-height: 15px }
.rs-rules div { display: grid; grid-template-columns: 34px 1fr;
  background: linear-gradient(#dce8fb, #dce8fb) no-repeat }
.rs-bars { display: grid; grid-template-columns: fit-content(170px) 1fr 64px; gap: 1px 8px;
  align-items: center }
.rs-bars .rs-line { min-width: 104px }
.rs-bars .rs-track { height: 11px }
.rs-track .rs-zero { width: 1px; height: 15px; top: -2px; background: #5b6472 }
.rs-taken { font-weight: 700; background: #ffe9a8; border-radius: 3px; padding: 0 3px }
.rs-verdict { color: white; font-weight: 600; border-radius: 9px; padding: 0 7px;
  background: #2f7d4f }
.rs-verdict.rs-exploring { background: #b3540b }
/* Pause and Step stay in sight as the panel scrolls, which a hidden overflow would prevent. */
div:has(> div > div > div > button .icon-tabler-player-skip-forward) {
  overflow: clip !important; min-width: 0; min-height: 0 }
div:has(> button .icon-tabler-player-pause, > button .icon-tabler-player-play,
  > button .icon-tabler-player-skip-forward) {
  position: sticky; top: 0; z-index: 2; background: white }
div:has(> button .icon-tabler-player-skip-forward) { top: 32px !important }
.rs-step { border: 1px solid #d5d9e0; border-radius: 6px; padding: 0 8px; margin-bottom: 4px }
.rs-step .rs-heading { padding: 4px 0 1px }
.rs-step .rs-heading b { white-space: normal }
.rs-sum span { display: inline-block; white-space: pre-wrap }
.rs-number { text-align: right; white-space: nowrap }
.rs-swatch { display: inline-block; width: 14px; height: 4px; border-radius: 2px;
  margin-right: 6px; vertical-align: middle }
.rs-curve { fill: none; stroke-linejoin: round }
.rs-mark text { font-size: 9px; font-weight: 700 }
.rs-try { display: flex; justify-content: space-between; gap: 8px; padding: 5px 0;
  border-top: 1px solid #eceef1 }
.rs-fact { color: #5b6472; font-size: 11px; line-height: 15px }
.rs-path { flex: 0 0 124px; text-align: center }
.rs-path img { display: block; margin: auto; max-width: 100%; max-height: 100px }
/* On a phone viser's panel is a sheet of 20em, which would cover the middle of the picture. */
@media (max-width: 36em) {
  [style*="width: 20em"]:has(.rs-slot) { width: 100vw !important }
  body:has([aria-hidden="false"] .rs-title) div:has(> div > canvas) { height: 40vh !important }
  [aria-hidden="false"]:has(.rs-title) { min-height: calc(60vh - 3.5em) }
  /* The lobby is a section of that sheet, which viser would put last. */
  div:has(> div > .mantine-Tabs-root[style*="border-top"]) {
    display: grid; grid-template-columns: 100% }
  div:has(> .mantine-Tabs-root[style*="border-top"]) { order: -1 }
}
.rs-over { position: absolute; z-index: 1; pointer-events: none }
"""),
)
