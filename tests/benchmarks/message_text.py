"""The longest pause while a message's text is shown: `python -m tests.benchmarks.message_text [WORD]`.

It runs the cases that WORD names, each in a process of its own, so that the first formula pays for ziamath's import.
Pauses are in wall-clock time, which includes waiting for the typesetter's thread to hand the interpreter back, and
in the window's own processor time, which other programs hardly disturb. No model is needed.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import gc
import subprocess
import sys
import time
from itertools import pairwise

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QScrollArea, QVBoxLayout, QWidget

from tests.benchmarks.growth_cases import code
from tests.benchmarks.window import until, wait
from tokenglass.ui.application import start_qt
from tokenglass.ui.richtext.view import MessageText
from tokenglass.ui.widgets.theme import Theme

STEP = r"""**Step N.** With $a_{N} = \frac{N}{x + 1}$ and \(\theta \le N\pi\), the roots are

$$x = \frac{-b \pm \sqrt{b^2 - N ac}}{2a}$$

so that $\sum_{i=1}^{N} i^2$ is finite, and

\[
\begin{pmatrix} N & \alpha \\ \beta & \int_0^\infty e^{-N t}\,dt \end{pmatrix}
\]

"""
LARGEST = "$$" + "(a+b)" * 390 + "$$\n\n$$" + r"\frac{1}{1+" * 8 + "x" + "}" * 8 + "$$"


def formulas(count):
    """All different, so that none comes from the cache."""
    return "".join(STEP.replace("N", str(step + 2)) for step in range(count // 5))


class Chat(QScrollArea):
    """One message in an area that follows its end."""

    def __init__(self):
        super().__init__(widgetResizable=True)
        self.theme = Theme("light")
        self.text = MessageText(self.theme.text_style())
        self.setWidget(QWidget())
        QVBoxLayout(self.widget()).addWidget(self.text)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().rangeChanged.connect(lambda _, end: self.verticalScrollBar().setValue(end))
        self.resize(760, 1000)

    def settle(self):
        wait(50)
        until(lambda: self.text.complete)
        wait(50)


def opened(chat, text, method="set_markdown"):
    getattr(chat.text, method)(text)
    chat.settle()
    chat.resize(640, 1000)
    chat.settle()


def streamed(chat, text):
    """Forty characters eight times a second, as from a model that writes about a hundred tokens a second."""
    for end in range(0, len(text) + 40, 40):
        chat.text.set_markdown(text[:end])
        wait(125)
    chat.settle()


def recoloured(chat, text):
    """Every picture is ready, and has to be painted afresh."""
    opened(chat, text)
    chat.text.set_style(Theme("dark").text_style())
    chat.settle()


CASES = {
    "50 formulas, streamed": lambda chat: streamed(chat, formulas(50)),
    "50 formulas, opened and resized": lambda chat: opened(chat, formulas(50)),
    "50 formulas, then the other theme": lambda chat: recoloured(chat, formulas(50)),
    "500 formulas, opened and resized": lambda chat: opened(chat, formulas(500)),
    "formulas at the limits": lambda chat: opened(chat, LARGEST),
    "1,000 lines of code, opened and resized": lambda chat: opened(chat, code(1000)),
    "10,000 lines of code, opened and resized": lambda chat: opened(chat, code(10_000)),
    "10,000 lines of code, from the user": lambda chat: opened(chat, code(10_000), "set_typed"),
}


def measure(name):
    start_qt()
    chat = Chat()
    chat.show()
    wait(200)
    gc.freeze()  # As the application does once its window is built.
    ticks = []

    def tick():
        ticks.append((time.perf_counter(), time.thread_time()))

    timer = QTimer(interval=4, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    tick()
    CASES[name](chat)
    wall, own = (1000 * max(b - a for a, b in pairwise(clock)) for clock in zip(*ticks, strict=True))
    print(f"{name:<44}{wall:>7.0f} ms{own:>13.0f} ms{ticks[-1][0] - ticks[0][0]:>8.1f} s", flush=True)


def main(word=""):
    print(f"{'Longest pause (target: 150 ms)':<44}{'wall':>10}{'processor':>16}{'in all':>10}", flush=True)
    for name in CASES:
        if word in name:
            subprocess.run([sys.executable, "-m", "tests.benchmarks.message_text", "--one", name], check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(sys.argv[2])
    else:
        main(*sys.argv[1:])
