import json
import subprocess
import sys
from pathlib import Path

from tests.reference import REFERENCE
from tokenglass.service.events import Emitter


def test_a_chat_is_sent_paused_branched_and_continued_without_qt(fp32_folder):
    case = REFERENCE["completions"][0]
    script, greedy = Path(__file__).with_name("whole_chat.py"), case["greedy_ids"]
    seen = json.loads(subprocess.check_output([sys.executable, script, fp32_folder, case["text"]]))
    assert not [module for module in seen["modules"] if module.startswith(("PySide6", "shiboken6", "tokenglass.ui"))]
    assert (seen["paused"], seen["stepped"], seen["sent"]) == ([], greedy[:1], greedy[:4])
    assert (seen["continued"], seen["continued in place"]) == (greedy[:8], True)
    assert seen["branch"][:3] == [*greedy[:2], seen["runner-up"]] != greedy[:3]
    assert seen["forced"] == [False, False, True, False, False, False]
    assert (seen["regenerated"], seen["replies"]) == (greedy[:4], 3)
    assert seen["edited"] == [case["text"], "Once upon a"]
    *heard, refusal = seen["heard"]
    assert heard == ["started", "finished"] * 5 + ["finished"]
    assert "too long" in refusal and seen["messages"] == 2


def test_an_observer_that_raises_is_reported_and_the_others_still_hear(monkeypatch):
    reported, heard, event = [], [], Emitter()
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: reported.append(kind))
    event.connect(lambda number: 1 / number)
    event.connect(heard.append)
    event.emit(0)
    assert (reported, heard) == ([ZeroDivisionError], [0])
