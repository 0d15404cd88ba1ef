"""`run --save`: stores an exchange as a chat while its reply streams."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.turn import Event
from tokenglass.errors import TokenglassError
from tokenglass.storage.archive import Archive
from tokenglass.terminal import warn

_SAVE_SECONDS = 0.2


@contextlib.contextmanager
def saving(conversation: Conversation, node: Node) -> Iterator[Callable[[Event], None]]:
    """Save the chat, and give a function that takes the events of its reply, `node`.

    A thread of its own saves them, however long a reader keeps the output waiting. A fault of the disk does not end
    the reply. If it lasts, the final save raises it.
    """
    events: deque[Event] = deque()
    over = threading.Event()

    def save() -> None:
        while events:
            node.apply(events.popleft())
        try:
            archive.save(conversation, node)
        finally:
            warn(archive.notice)
            archive.notice = None

    def keep_saving() -> None:
        while not over.wait(_SAVE_SECONDS):
            if events:
                with contextlib.suppress(TokenglassError):
                    save()
        save()

    with ThreadPoolExecutor(1) as thread:
        archive = thread.submit(Archive).result()
        try:
            thread.submit(save).result()
            saved = thread.submit(keep_saving)
            yield events.append
        finally:
            over.set()
            thread.submit(archive.close)
        saved.result()
