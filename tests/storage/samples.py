"""Conversations built without a model, and a disk that fails on request."""

import contextlib
import math
import random
import sqlite3
from pathlib import Path

from tokenglass.chat.attachment import Attachment
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import Begun, Ending, ReplyOptions, Request, Step
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.records import Candidate, Odds, TokenRecord
from tokenglass.engine.sampler import MAX_SEED, Sampling
from tokenglass.files import read_json
from tokenglass.model.loaded import ModelInfo
from tokenglass.storage import export, importing
from tokenglass.text.prompt import Prompt, Segment

DATA = Path(__file__).parent.parent / "data"
MODEL = ModelInfo("tiny", "Tiny", "int8", "cpu", 8192)
PROMPT = Prompt(
    (Segment("control", "<s>"), Segment("message", "Hi 🦙")),
    (1, 20, 300, 301),
    (b"<s>", b"Hi ", b"\xf0\x9f", b"\xa6\x99"),
    system_merged=True,
    dropped=2,
)


def record(text, piece=None, *, forced=False, temperature=0.7, logit=None):
    chance = random.Random(text)

    def candidate(rank, piece):
        score = chance.gauss(0, 9) if logit is None else logit
        return Candidate(chance.randrange(50_000), piece, rank, score, chance.random(), chance.random() / 3)

    top = tuple(candidate(rank, chance.randbytes(3)) for rank in range(1, 11))
    odds = Odds(Sampling(temperature), top, 7, chance.choice([None, "top-p", "greedy"]), 50_000, chance.random())
    return TokenRecord(candidate(12, text.encode() if piece is None else piece), text, odds, forced)


def begin_reply(chat, parent):
    node = chat.add(parent, Node("assistant", reply=Reply.start(MODEL, Request(PROMPT, ReplyOptions(MAX_SEED, 9)))))
    node.apply(Begun(PassSplit.of({0, 2, 3}), 1))
    return node


def stream(node, *tokens):
    for token in tokens:
        node.apply(Step(record(token) if isinstance(token, str) else token, None))
    return node


def finish(node, reason="eos"):
    node.apply(Ending(reason, 0.1, 47.3))
    return node


def chat_of(*texts, **fields):
    chat = Conversation(**fields)
    node = chat.root
    for index, text in enumerate(texts):
        node = chat.add(node, Node("assistant" if index % 2 else "user", text))
    return chat


def branched_chat():
    """Every field differs from its default, and the shown branch is neither the first nor the last."""
    settings = ChatSettings("Be brief.", Sampling(1.1, 0.5, 40, 0.05, 1.2), MAX_SEED, 9)
    chat = Conversation(settings, draft="And\r\nthen", draft_attachments=(Attachment("b.txt", "unsent"),))
    question = chat.add(chat.root, Node("user", "Why is the sky blue?", (Attachment("a.py", "print('李')\n"),)))
    finish(stream(begin_reply(chat, question), "Rayleigh", " scattering", record("", b"</s>")))
    llama = [record("", b"\xf0\x9f", forced=True), record("🦙", b"\xa6\x99", temperature=2, logit=-math.inf)]
    shown = finish(stream(begin_reply(chat, question), *llama), "length")
    shown.reply.inherited = 1
    chat.add(question, Node("assistant", "Typed by hand"))
    stream(begin_reply(chat, chat.add(shown, Node("user", "Go on"))), "Cut", " sho")
    chat.add(chat.root, Node("user", "Why is grass green?"))
    chat.root.shown, question.shown = question, shown
    return chat


def contents(chat):
    """All that a conversation holds but its ID, as values that compare."""

    def made(reply):
        parts = ("model", "options", "prompt", "records", "ids", "inherited", "begun", "ending")
        return reply and [getattr(reply, name) for name in parts]

    def message(node):
        links = [child.id for child in node.children], node.shown and node.shown.id
        return node.id, node.role, node.text, node.attachments, node.created, links, made(node.reply)

    own = {name: value for name, value in vars(chat).items() if name not in ("id", "root")}
    return own, chat.root.shown and chat.root.shown.id, list(map(message, chat.nodes()))


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


class Disk:
    """File permissions do not bind root, so SQLite is told to raise these faults itself. Set `fault`, or clear it."""

    def __init__(self, monkeypatch):
        self.fault = None
        disk, connect = self, sqlite3.connect

        class Connection(sqlite3.Connection):
            def execute(self, statement, *values):
                if statement.startswith("BEGIN"):
                    super().execute(f"PRAGMA query_only = {disk.fault == 'read-only'}")
                    super().execute(f"PRAGMA max_page_count = {1 if disk.fault == 'full' else 2**30}")
                return super().execute(statement, *values)

        monkeypatch.setattr(sqlite3, "connect", lambda *given, **named: connect(*given, **named, factory=Connection))


def read_import(path):
    """One chat's file, read as an import reads it."""
    return importing.parse_import(read_json(path, export.MAX_BYTES, lines=True), path.name)
