"""The picture of the model: `python -m tests.benchmarks.picture`. It needs a screen, such as `xvfb-run` gives.

A frame is one input event and the painting that follows, as far as the screen. QT_SCALE_FACTOR=2 measures 200%.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import math
import statistics
import sys
import tempfile
import time
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from tests.benchmarks.figures import installed, report
from tests.benchmarks.window import ask, opened, until, wait
from tokenglass.library import catalogue
from tokenglass.ui.application import start_qt

FRAMES = 240
LEFT, NONE, PLAIN = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
clock = time.process_time if "--process-time" in sys.argv else time.perf_counter


def mouse(canvas, kind, point, button=LEFT):
    QApplication.sendEvent(canvas, QMouseEvent(kind, point, canvas.mapToGlobal(point), button, LEFT, PLAIN))


def drag(canvas, frame):
    turn = frame / 20
    point = QPointF(canvas.rect().center()) + QPointF(250 * math.sin(turn), 80 * (1 - math.cos(turn)))
    if frame == 0:
        mouse(canvas, QEvent.Type.MouseButtonPress, point)
    mouse(canvas, QEvent.Type.MouseButtonRelease if frame == FRAMES - 1 else QEvent.Type.MouseMove, point, NONE)


def wheel(canvas, frame):
    """In to four times the size, out to every board at once, and back."""
    point, notch = QPointF(canvas.rect().center()), QPoint(0, -11 if FRAMES / 4 <= frame < 3 * FRAMES / 4 else 11)
    control, phase = Qt.KeyboardModifier.ControlModifier, Qt.ScrollPhase.NoScrollPhase
    event = QWheelEvent(point, canvas.mapToGlobal(point), QPoint(), notch, NONE, control, phase, False)
    QApplication.sendEvent(canvas, event)


def light(canvas, frame):
    if frame == 0:
        canvas.light.play(5)
        canvas.light.pause()
    canvas.light.setCurrentTime(5000 * (frame + 1) // FRAMES)


def frames(canvas, move):
    times = []
    for frame in range(FRAMES):
        began = clock()
        move(canvas, frame)
        canvas.repaint()
        QApplication.processEvents()
        times.append(1000 * (clock() - began))
    canvas.fit(glide=False)
    until(lambda: not canvas.camera.moving)
    return times


def shown(panel, action, position):
    began = clock()
    action()
    until(lambda: panel.shot and (panel.shot.asked, panel.shot.subject.position) == (panel.place, position))
    return 1000 * (clock() - began)


def main():
    choice = installed(catalogue.recommended_name())
    start_qt()
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOKENGLASS_HOME"] = home
        window = opened(choice)
        panel, node = window.picture, ask(window, "Why is the sky blue?", 12)
        select, last = partial(window.workspace.selection.select, node), node.reply.length - 1
        select(last)
        shown(panel, partial(window.show_view, "Model"), last)
        clicks = [shown(panel, partial(select, at), at) for at in range(last - 5, last + 1)]
        report("From selecting a token to its picture", clicks, "ms")
        report("Opening another layer", [shown(panel, partial(panel.show_layer, n), last) for n in range(5)], "ms")
        shown(panel, panel.show_whole, last)
        for _ in range(2):
            wait(600)
            canvas = panel.canvas
            size = f"{canvas.width()}×{canvas.height()} at {canvas.devicePixelRatioF():.0%}"
            for name, move in (("Panning", drag), ("Zooming", wheel), ("Slow motion", light)):
                times = frames(canvas, move)
                rate, slow = 1000 / statistics.mean(times), statistics.quantiles(times, n=20)[-1]
                report(f"{name}, {size}", times, f"ms a frame; {rate:.0f} a second; 95% within {slow:.1f} ms", "16.7")
            panel.widen.click()
        window.close()


if __name__ == "__main__":
    main()
