"""Opens the live view in the user's browser, without showing its secret to other users."""

import html
import os
import threading
import time
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory

KEPT_SECONDS = 60.0  # for the browser to start


def open_in_browser(url: str) -> None:
    threading.Thread(target=_open, args=(url,), daemon=True).start()


def _open(url: str) -> None:
    """Anyone can read a command line. So the browser is given a private file that leads on.

    It is in the home folder, since a browser from a snap can read neither /tmp nor a hidden one.
    """
    home = os.path.expanduser("~")
    place = home if os.access(home, os.W_OK) else None
    with TemporaryDirectory(prefix="robosim-opening-", dir=place) as folder:
        page, link = Path(folder).resolve() / "open.html", html.escape(url)
        words = f'<meta http-equiv="refresh" content="0;url={link}"><a href="{link}">robosim</a>'
        page.write_text(words, "utf-8")
        webbrowser.open(page.as_uri())
        time.sleep(KEPT_SECONDS)
