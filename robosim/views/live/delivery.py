"""Sends each tab whole pictures, and no faster than it shows them.

viser's page takes in all that is sent, in a thread of its own, and queues it for drawing. So a slow
tab would fall ever further behind. Here a tab says when it has drawn what it got, and is sent
nothing more until then. Meanwhile viser keeps only the newest value of everything, so the tab skips
the pictures that it has missed.
"""

import asyncio
from collections.abc import AsyncGenerator
from itertools import takewhile
from typing import Any

from viser import ViserServer, _messages

AHEAD = 2  # pictures on their way to a tab; with one, a tunnel's delay would set the frame rate
GAP_SECONDS = 1 / 60
RECEIPT = "drawn"

# viser applies a picture as a frame begins. Poses then move in that frame, but shapes such as rays
# only in the next. So apply it as it arrives, between frames.
SCRIPT = f"""
const viewer = __viserMutable, queue = viewer.messageQueue;
const receipt = {{type: "GuiUpdateMessage", uuid: "{RECEIPT}", updates: {{}}}};
const confirm = () => requestAnimationFrame(() => viewer.sendMessage(receipt));
let arriving = false;
queue.push = (message) => {{
  if (!arriving) queueMicrotask(() => {{
    arriving = false;
    confirm();
    viewer.drainMessageQueue();
  }});
  arriving = true;
  return Array.prototype.push.call(queue, message);
}};
confirm();

// viser would add the socket's address, port and all, to the one that people copy.
History.prototype.replaceState.call(history, null, "", location.pathname);
history.replaceState = () => {{}};
"""


class Delivery:
    """Takes the place of viser's own way of emptying its buffer of messages."""

    def __init__(self, page: ViserServer) -> None:
        self._server = server = page._websock_server
        self._buffer = server._broadcast_buffer
        self._receipts: dict[int, asyncio.Queue[None]] = {}  # by tab
        self._buffer.window_generator = self._pictures  # type: ignore[method-assign]
        server.register_handler(_messages.GuiUpdateMessage, self._take_receipt)
        server.queue_message(_messages.RunJavascriptMessage(SCRIPT))

    async def _take_receipt(self, tab: int, message: _messages.GuiUpdateMessage) -> None:
        receipts = self._receipts.get(tab)
        if message.uuid == RECEIPT and receipts and not receipts.full():
            receipts.put_nowait(None)

    async def _pictures(
        self, client_id: int, backlog_done_message: Any = None
    ) -> AsyncGenerator[list[Any], None]:
        buffer, tab = self._buffer, client_id
        request = self._server._live_connections[tab].request
        draws = request is not None and "Origin" in request.headers  # which a browser always sends
        receipts = self._receipts[tab] = asyncio.Queue(AHEAD)
        try:
            yield [*await self._next_picture(tab), backlog_done_message]
            if draws:  # the first receipt shows that the script is running
                await receipts.get()
            while not receipts.full():
                receipts.put_nowait(None)
            while not buffer.done:
                if draws:
                    await receipts.get()
                await asyncio.sleep(GAP_SECONDS)
                yield await self._next_picture(tab)
        finally:
            del self._receipts[tab]
            buffer.generator_cursors.pop(tab, None)

    async def _next_picture(self, tab: int) -> list[Any]:
        """Wait until something has changed, and is not in the middle of an `atomic` block."""
        buffer = self._buffer
        while not buffer.done:
            with buffer.buffer_lock:
                if not buffer.atomic_counter:
                    sent = buffer.generator_cursors.get(tab, -1)
                    newest_first = reversed(buffer.message_from_id.items())
                    new = takewhile(lambda item, sent=sent: item[0] > sent, newest_first)  # type: ignore[misc]
                    messages = [it for _, it in new if it.excluded_self_client != tab]
                    buffer.generator_cursors[tab] = buffer.message_counter - 1
                    if messages:
                        return messages[::-1]
            buffer.message_event.clear()
            await buffer.message_event.wait()
        return []
