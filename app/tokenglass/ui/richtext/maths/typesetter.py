"""The thread that typesets formulas for every message, and its cache of pictures."""

import queue
import threading
from collections import OrderedDict
from enum import Enum, auto

from tokenglass.ui.richtext.maths.formulas import Formula
from tokenglass.ui.richtext.maths.pictures import Picture, typeset

_CACHED = 1000
# Messages ask again for what they still lack, so a short queue wastes little on one that has been closed.
_QUEUED = 16

_Key = tuple[str, bool]


class Missing(Enum):
    PENDING = auto()
    FAILED = auto()


class Typesetter:
    """Answers at once from its cache, and works on the rest in the background. One thread may ask."""

    def __init__(self) -> None:
        self._pictures: OrderedDict[_Key, Picture | Missing] = OrderedDict()
        self._asked: set[_Key] = set()
        self._requests: queue.SimpleQueue[_Key] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[tuple[_Key, Picture | None]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="typesetter", daemon=True)

    def picture(self, formula: Formula) -> Picture | Missing:
        """The formula's picture. While that is pending, ask again later."""
        self._collect()
        key = formula.latex, formula.display
        if key in self._pictures:
            self._pictures.move_to_end(key)
            return self._pictures[key]
        if key not in self._asked and len(self._asked) < _QUEUED:
            self._asked.add(key)
            self._requests.put(key)
            if self._thread.ident is None:
                self._thread.start()
        return Missing.PENDING

    def _collect(self) -> None:
        while not self._results.empty():
            key, picture = self._results.get()
            self._asked.remove(key)
            self._pictures[key] = picture or Missing.FAILED
            if len(self._pictures) > _CACHED:
                self._pictures.popitem(last=False)

    def _work(self) -> None:
        while True:
            latex, display = key = self._requests.get()
            self._results.put((key, typeset(latex, display=display)))


# ziamath keeps its font and settings in globals, so there is only one.
TYPESETTER = Typesetter()
