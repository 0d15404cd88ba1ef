"""Launch, rest, smoothness and a long day's memory: `python -m tests.benchmarks.daily_use [MODEL]`, with a screen."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import itertools
import json
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
from PySide6.QtCore import Qt, QTimer

from tests.benchmarks.figures import DEPTH, installed, long_text, memory, report
from tests.benchmarks.window import ask, until, wait
from tokenglass.chat.settings import ChatSettings
from tokenglass.ui.application import make_window, start_qt

STORY, TOKENS = "Write a long story about a lighthouse.", 150


def launch(choice, rest=0):
    """Seconds to the first paint and to a ready model, and the share of a core used while resting afterwards."""
    began = time.time()
    command = [sys.executable, "-m", "tests.benchmarks.launched", "--model", choice.source.name]
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # As on a user's machine, the first launch compiles.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as child:
        times = {name: float(at) - began for name, at in (child.stdout.readline().split() for _ in range(2))}
        time.sleep(bool(rest))
        busy = psutil.Process(child.pid).cpu_percent(rest)
        child.terminate()
    return times["painted"], times["ready"], busy


def command_line_speed(choice):
    flags = ["--model", choice.source.name, "--seed", "1", "--max-tokens", str(TOKENS), "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "tokenglass", "run", STORY, *flags])
    return json.loads(printed.splitlines()[-1])["tokens_per_second"]


def smoothness(choice):
    """Opens the window. A timer that should fire every 4 ms shows how long the event loop was away."""
    window = make_window(choice)
    window.show()
    ticks = []
    timer = QTimer(interval=4, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    until(lambda: window.workspace.host.state == "ready")
    ask(window, long_text(window.workspace.host.model.tokenizer, 512), 50)
    ask(window, STORY, TOKENS)
    timer.stop()
    pauses = 1000 * np.diff(ticks)
    report("99% of the event loop's pauses are under", [np.percentile(pauses, 99)], "ms", "33")
    report("The longest", [pauses.max()], "ms", "150")
    return window


def long_day(window, choice, other):
    """Both readings of the memory are taken with as many tokens in the cache."""
    host, session = window.workspace.host, window.workspace.session
    text = long_text(host.model.tokenizer, DEPTH - 60)

    def filled():
        ask(window, text, 8)
        wait(1000)
        return memory()

    before, turns = filled(), itertools.count()
    for model in [other, choice] * 5:
        host.switch(model)
        until(lambda: host.state == "ready")
        session.new_chat(ChatSettings(max_tokens=16))
        for turn in itertools.islice(turns, 20):
            session.send(f"Tell me about the number {turn}.")
            until(lambda: session.run is None)
    report("Memory after 200 turns and 10 switches, against the start", [filled() / before], "times", "1.1")


def main():
    choice, other = installed(*sys.argv[1:]), installed("smollm2-135m")
    start_qt()
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOKENGLASS_HOME"] = home
        report("At rest", [launch(choice, rest=10)[2]], "% of a core", "under 1")
        painted, ready, _ = zip(*(launch(choice) for _ in range(5)), strict=True)
        report("Launch to a window", painted, "s", "1")
        report("Launch to a ready model", ready, "s", "3")
        window = smoothness(choice)
        speeds = [
            ask(window, STORY, TOKENS).reply.ending.tokens_per_second / command_line_speed(choice) for _ in range(11)
        ]
        report("The window against the command line", speeds, "times", "0.93")
        long_day(window, choice, other)
        window.close()


if __name__ == "__main__":
    main()
