"""Visits the live view over its websocket, as a browser does, but draws nothing."""

import os
import subprocess
import threading
from contextlib import contextmanager, suppress

import msgspec
import viser
import zstandard
from driving import APART, ROBOSIM, WINDOWS, press_ctrl_c, wait_for
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

CAMERA = {
    **{"wxyz": (1, 0, 0, 0), "position": (0, -5, 9), "look_at": (0, 0, 0)},
    **{"up_direction": (0, 0, 1), "fov": 1.0, "near": 0.1, "far": 99.0},
    **{"image_height": 720, "image_width": 1280},
}


class Visitor:
    def __init__(self, url, **options):
        self.socket = connect(
            url.replace("http", "ws"),
            subprotocols=[f"viser-v{viser.__version__}"],
            max_size=None,
            proxy=None,
            **options,
        )
        self.widgets = {}  # their properties, by uuid
        self.packets = 0
        threading.Thread(target=self._listen, daemon=True).start()
        self.send("ViewerCameraMessage", **CAMERA)

    def send(self, kind, **fields):
        self.socket.send(msgspec.msgpack.encode({"type": kind, **fields}))

    def widget(self, label):
        def found():
            widgets = list(self.widgets.values())
            return next((it for it in widgets if it.get("label") == label and it["visible"]), None)

        return wait_for(found)

    def set(self, label, value=True):
        """Give a control a value, or press a button."""
        self.send("GuiUpdateMessage", uuid=self.widget(label)["uuid"], updates={"value": value})

    def click(self, x, y):
        """Click a point of the floor from straight above."""
        ray = {"ray_origin": (x, y, 9.0), "ray_direction": (0.0, 0.0, -1.0)}
        self.send(
            "ScenePointerMessage", event_type="click", **ray, screen_pos=[(0.5, 0.5)], modifier=None
        )

    @property
    def html(self):
        return "".join(it.get("content", "") for it in list(self.widgets.values()))

    def sees(self, text):
        return wait_for(lambda: text in self.html)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def _listen(self):
        with suppress(ConnectionClosed):
            for packet in self.socket:
                self.packets += 1
                size = int.from_bytes(packet[8:16], "little")
                body = zstandard.decompress(packet[16 : 16 + size])
                for message in msgspec.msgpack.decode(body)["messages"]:
                    if message["type"] == "GuiUpdateMessage":
                        self.widgets.get(message["uuid"], {}).update(message["updates"])
                    elif "uuid" in message and "props" in message:
                        self.widgets[message["uuid"]] = {**message, **message["props"]}


@contextmanager
def at_a_terminal(*arguments, cwd):
    """Run a command that has a page, and yield its process and its first line's last word."""
    command = [*ROBOSIM, *map(str, arguments), "--port", "0", "--no-browser"]
    options = {"cwd": cwd, "stdout": subprocess.PIPE, "encoding": "utf-8", **APART}
    with keyboard() as keys, subprocess.Popen(command, stdin=keys, **options) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            press_ctrl_c(process)
            process.wait(60)


@contextmanager
def keyboard():
    """Yield an input that passes for a terminal, as the null device does on Windows."""
    ends = () if WINDOWS else os.openpty()
    try:
        yield ends[1] if ends else subprocess.DEVNULL
    finally:
        for end in ends:
            os.close(end)
