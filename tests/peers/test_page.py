"""The exported page in Chromium, with a mouse, a keyboard and a finger.

With TOKENGLASS_TEST_SCREENSHOTS set to a folder, it leaves pictures of each page there.
"""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.odd_texts import ODD_TEXTS
from tests.peers.environments import run_in
from tests.storage.samples import MODEL, begin_reply, chat_of, finish, record, stream
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Node
from tokenglass.chat.settings import ChatSettings
from tokenglass.cli.main import main
from tokenglass.model.changes import Changes
from tokenglass.storage.archive import Archive
from tokenglass.storage.export import write_export
from tokenglass.text.pieces import piece_label

QUESTION = "Write a long story about a lighthouse keeper."
MARKUP = '</script><!--<script>console.log("ran")</script><img src="x"><b>&amp; {{ 7 * 7 }}"\''


def read(page):
    """What the browser saw, of a page that loaded nothing and logged nothing."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "This test needs chromium on PATH. .ci/run installs Debian's."
    folder = filter(None, [os.environ.get("TOKENGLASS_TEST_SCREENSHOTS")])
    seen = json.loads(run_in("playwright", Path(__file__).with_name("chromium_reader.py"), chromium, page, *folder))
    assert (set(seen["requests"]), seen["faults"], seen["trespass"]) == ({page.as_uri()}, [], "img-src")
    assert not seen["too_wide"] and seen["left"] is None
    return seen


def share(cell):
    return float(cell.strip("<>%").replace("–", "0")) / 100


def places(cards):
    return [card and int(card["place"].split()[1]) for card in cards]


def test_a_reader_sees_any_tokens_candidates_in_a_small_page(int8_folder, tmp_path, capsys):
    options = ["--model", str(int8_folder), "--seed", "3", "--max-tokens", "500", "--ignore-eos", "--off", "3.5"]
    assert main(["run", QUESTION, *options, "--save", "--json"]) == 0
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    tokens = [line for line in printed if "top" in line]
    with Archive() as archive:
        [chat] = archive.search()
    page = tmp_path / "story.html"
    assert main(["chats", "export", chat.id, "--output", str(page)]) == 0
    assert len(tokens) == 500 and page.stat().st_size < 300_000

    seen = read(page)
    assert seen["replies"] == ["".join(token["text"] for token in tokens)] and len(seen["hovered"]) >= 12
    for card in seen["hovered"].values():
        token = tokens[places([card])[0] - 1]
        assert card["inside"] and card["token"].startswith(f"ID {token['id']} ") and "head 3.5 off" in card["note"]
        for (_, model, sampled), candidate in zip(card["rows"], token["top"], strict=False):
            assert share(model) == pytest.approx(candidate["p_model"], abs=0.001)
            assert share(sampled) == pytest.approx(candidate["p_sampled"], abs=0.001)
        assert len(card["rows"]) > 10 and sum(share(row[1]) for row in card["rows"]) == pytest.approx(1, abs=0.006)
    assert seen["hovered"]["0"]["chosen"] == piece_label(tokens[0]["text"].encode())
    assert places(seen["keys"]) == [1, 2, 500, 1, 2, None] and places(seen["taps"]) == [1, 2, None]
    assert all(card["inside"] for card in seen["keys"][:-1] + seen["taps"][:-1])
    for fact in (QUESTION, "Seed 3 · temperature 0.7", "head 3.5 off", "(8-bit)"):
        assert fact in seen["folded"]
    assert "forced" not in seen["folded"]
    assert f"<|im_start|>user\n{QUESTION}<|im_end|>" in seen["text"]
    assert seen["grounds"][0] != seen["grounds"][1]


def test_text_stays_text_in_every_kind_of_message(tmp_path):
    odd = MARKUP + "".join(ODD_TEXTS)
    chat = chat_of(odd, f"<think>Imported thought</think>{odd}", settings=ChatSettings(odd))
    chat.title = f"</title>{odd}"
    question = chat.add(chat.last, Node("user", "Go on", (Attachment(MARKUP, odd + "x" * 20_000),)))
    llama = [record("", b"\xf0\x9f"), record("🦙", b"\xa6\x99", temperature=2)]
    node = stream(begin_reply(chat, question), "<think>", "Hmm", "</think>", "\n\n", record("Yes", forced=True))
    node.reply.note_changes(Changes.of(["2.ff"]))
    finish(stream(node, *llama, MARKUP, " \u202eevil\0", "\n", " שלום", record("", b"</s>")))
    node.reply.model = replace(MODEL, title=MARKUP)
    write_export(chat, page := tmp_path / "odd.html")

    seen = read(page)
    assert not {"img", "b"} & set(seen["elements"]) and seen["title"].startswith(f"</title>{MARKUP}")
    assert seen["text"].count(f"{MARKUP}a\\x00ba\\uD800b\\uDCFF\\x04\\x06") == 5
    assert not set("\0\x1b\u202e") & set(seen["text"] + seen["title"])
    assert seen["replies"] == [f"<think>Hmm</think>\n\nYes🦙{MARKUP} \\u202Eevil\\x00\n שלום"]
    for thought in ("Imported thought", "Hmm"):
        assert thought in seen["text"] and thought not in seen["folded"]
    for fact in (
        "no record of its tokens",
        "forced by the user",
        "«Yes»",
        "from a changed model",
        "from token 6, feed",
    ):
        assert fact in seen["folded"]
    before, forced, llama, markup, *_, end = list(seen["hovered"].values())[3:]
    assert "Forced" in forced["note"] and "Forced" not in before["note"] and "Changed" not in forced["note"]
    assert "of 2" in llama["token"] and "feed-forward 2 off" in llama["note"] and "temperature" in llama["note"]
    assert (markup["chosen"], end["chosen"]) == (MARKUP.replace(" ", "·"), "</s>")
