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

    def open_tab(self, name):
        self.get_by_role("tab", name=name).click(force=True)

    def sees(self, text):
        self.get_by_text(text).locator("visible=true").first.wait_for()

    @property
    def text(self):
        return self.inner_text("body")

    def picture(self, path=None, **options):
        """Draw the scene once, and return a screenshot as a PNG."""
        self.evaluate(ONE_PICTURE)
        return self.screenshot(path=path, **options)
