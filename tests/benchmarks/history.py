"""`python -m tests.benchmarks.history [CHATS]`: importing and exporting a long history, with and without the window."""

import gc
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from tests.benchmarks.figures import MIB, report, seconds
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.ui.application import make_window, start_qt

PAGES = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
WORDS = re.findall(r"\S+", "".join(page.read_text(encoding="utf-8") for page in PAGES))


def chatgpt_chat(chance):
    """1 to 11 turns, of 30 words and a reply of 250. One reply in five was regenerated."""
    began = 1_700_000_000 + chance.random() * 6e7
    mapping, last = {"root": {"id": "root", "parent": None, "children": [], "message": None}}, "root"

    def add(parent, role, words):
        key = str(uuid.UUID(int=chance.getrandbits(128)))
        message = {
            "id": key,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": began + len(mapping),
            "content": {"content_type": "text", "parts": [" ".join(chance.choices(WORDS, k=words))]},
            "recipient": "all",
            "metadata": {"attachments": None},
        }
        mapping[key] = {"id": key, "parent": parent, "children": [], "message": message}
        mapping[parent]["children"].append(key)
        return key

    for _ in range(chance.randint(1, 11)):
        question = add(last, "user", 30)
        for _ in range(1 + (chance.random() < 0.2)):
            last = add(question, "assistant", 250)
    title = " ".join(chance.choices(WORDS, k=4))
    return {"id": last, "title": title, "create_time": began, "mapping": mapping, "current_node": last}


def write_history(path, count):
    chance = random.Random(0)
    chats = [chatgpt_chat(chance) for _ in range(count)]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", text := json.dumps(chats))
    messages = sum(len(chat["mapping"]) - 1 for chat in chats)
    print(f"{count:,} chats, {messages:,} messages, {len(text) / MIB:.0f} MiB of JSON", flush=True)


def command(name, home, *arguments, target=""):
    line = [sys.executable, "-m", "tokenglass", "chats", *map(str, arguments)]
    environment, before = os.environ | {"TOKENGLASS_HOME": str(home)}, os.times()
    report(name, [seconds(lambda: subprocess.run(line, env=environment, check=True))], "s", target)
    report("  of the processor", [sum(os.times()[2:4]) - sum(before[2:4])], "s")


def in_the_window(path, exported):
    start_qt()
    window = make_window(ModelChoice(resolve("smollm2-135m")))  # It is not installed there, so nothing loads.
    window.show()
    gc.freeze()  # As the application does once its window is built.
    loop, ticks = QEventLoop(), []
    QTimer.singleShot(1000, loop.quit)
    loop.exec()
    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    window.workspace.store.import_files([path], lambda _: loop.quit())
    window.workspace.store.failed.connect(print)
    report("Import in the window", [seconds(loop.exec)], "s", "60")
    report("  its longest pause", [1000 * max(map(float.__sub__, ticks[1:], ticks))], "ms", "150")
    window.workspace.store.export_chats(None, exported, lambda _: loop.quit())
    report("Export all in the window", [seconds(loop.exec)], "s")
    window.close()
    QApplication.processEvents()


def main(count="5000"):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_history(history := root / "chatgpt.zip", int(count))
        command("Import", root / "first", "import", history, target="60")
        command("Import again", root / "first", "import", history)
        os.environ["TOKENGLASS_HOME"] = str(root / "window")
        in_the_window(history, root / "all.zip")
        command("Import our own export", root / "second", "import", root / "all.zip", target="60")
        for marks in (90_000, 900_000):
            (root / "marks.json").write_text(
                json.dumps([{"role": "user", "content": "a" + "\u0301\u0316" * (marks // 2)}])
            )
            command(f"Import a letter with {marks:,} combining marks", root / "marks", "import", root / "marks.json")


if __name__ == "__main__":
    main(*sys.argv[1:])
