"""Visits the live view in Chromium, which tests must share with everything else on two cores."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
OFFLINE += "--disable-component-update --disable-sync"

# With no GPU, WebGL takes every core that there is. So the page has a frame only every `frameMs`,
# and draws its scene only while `drawing` is set. Clicks and drags still find what they point at.
THRIFT = """
Object.assign(window, {frameMs: 100, drawing: false, draws: 0});
window.requestAnimationFrame = (callback) =>
  setTimeout(() => callback(performance.now()), frameMs - performance.now() % frameMs);
window.cancelAnimationFrame = (id) => clearTimeout(id);
const gl = WebGL2RenderingContext.prototype;
for (const name of ["clear", "drawArrays", "drawElements", "drawArraysInstanced",
                    "drawElementsInstanced"]) {
  const draw = gl[name];
  gl[name] = function (...given) { if (drawing) draws++, draw.apply(this, given) };
}
"""
# Of the changes that come within 50 ms of another, viser sends only the last.
AT_A_PERSONS_PACE = """async () => {
  for (let n = 0; n < 3; n++) await new Promise((done) => setTimeout(done, 50));
}"""
CUT_OFF = """() => [...document.querySelectorAll(".rs-slot :is(div, b, img, svg, th, td), button")]
  .filter((it) => it.getBoundingClientRect().right > innerWidth
    || (it.matches(".rs-slot *") && it.scrollWidth > it.clientWidth + 1 && it.clientWidth))
  .map((it) => it.outerHTML.slice(0, 80))"""
ONE_PICTURE = """async () => {
  drawing = true, draws = 0;
  __viserMutable.requestRender();
  while (!draws) await new Promise(requestAnimationFrame);
  drawing = false;
}"""


@contextmanager
def chromium():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE.split())
        yield browser
        browser.close()


class Tab:
    """One tab of the browser. Whatever else a Playwright page can do, it can too."""

    def __init__(self, browser, url, width=1000, height=640):
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(120_000)
        self.page.add_init_script(THRIFT)
        self.page.goto(f"{url}?fixedDpr=1")
        self.page.add_style_tag(content=".mantine-Notification-root { display: none }")

    def __getattr__(self, name):
        return getattr(self.page, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.close()

    def press(self, button):
        self.evaluate(AT_A_PERSONS_PACE)
        self.get_by_role("button", name=button).first.dispatch_event("click")

    def enter(self, label, value):
        self.evaluate(AT_A_PERSONS_PACE)
        self.get_by_label(label, exact=True).fill(value)

    def become_a_phone(self):
        """Be 390 pixels wide, with the picture above the panel."""
        self.set_viewport_size({"width": 390, "height": 800})
        heights = "[...document.querySelectorAll('canvas')].map((it) => it.clientHeight)"
        self.wait_for_function(f"Math.max(...{heights}) == 320", polling=100)

    @property
    def cut_off(self):
        """The parts of the panel that are wider than their room."""
        return self.evaluate(CUT_OFF)

    def touch(self, start, *path):
        """Put a finger on the screen, move it through some points, and lift it."""
        screen = self.context.new_cdp_session(self.page)
        screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
        moves = [("touchStart", [start]), *(("touchMove", [at]) for at in path), ("touchEnd", [])]
        for kind, points in moves:
            fingers = [{"x": x, "y": y} for x, y in points]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
            self.evaluate(AT_A_PERSONS_PACE)

    def open_tab(self, name):
        tab = self.get_by_role("tab", name=name)
        tab.evaluate("(tab) => tab.scrollIntoView({block: 'center'})")  # from under Pause and Step
        tab.click(force=True)

    def sees(self, text):
        self.get_by_text(text).locator("visible=true").first.wait_for()

    @property
    def text(self):
        return self.inner_text("body")

    def picture(self, path=None, **options):
        """Draw the scene once, and return a screenshot as a PNG."""
        self.evaluate(ONE_PICTURE)
        return self.screenshot(path=path, **options)
