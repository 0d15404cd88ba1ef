"""The token IDs that every engine gets. Prose and code come from the Python that runs this."""

import argparse
import inspect
import json
import textwrap
import tomllib
from pathlib import Path
from pydoc_data.topics import topics

from tokenglass.text.messages import Message
from tokenglass.text.prompt import chat_prompt
from tokenglass.text.template import read_template
from tokenglass.text.tokenizer import Tokenizer

# An engine reads the first GIVEN tokens of a window as a prompt, and the rest one at a time, as it would a reply.
GIVEN, SCORED = 64, 128
WINDOW = GIVEN + SCORED
_TOPICS = ("objects", "execmodel", "exceptions", "import")
_CODE = (textwrap.TextWrapper._wrap_chunks, json.decoder.py_scanstring, argparse.HelpFormatter, inspect.getsourcefile)


def windows(checkpoint, count):
    """Up to four windows of each kind of text."""
    tokenizer, template = Tokenizer(checkpoint), read_template(checkpoint)
    chats = tomllib.loads((Path(__file__).parent / "chats.toml").read_text(encoding="utf-8"))["chat"]
    turns = [[Message("user", chat["user"]), Message("assistant", chat["assistant"])] for chat in chats]
    texts = {
        "prose": [tokenizer.encode(_prose(topic)) for topic in _TOPICS],
        "code": [tokenizer.encode(textwrap.dedent(inspect.getsource(source))) for source in _CODE],
        "chat": [list(chat_prompt(tokenizer, template, turn).ids) for turn in turns],
    }
    assert all(len(ids) >= WINDOW for kind in texts.values() for ids in kind)
    return {kind: [ids[:WINDOW] for ids in found[:count]] for kind, found in texts.items()}


def long_prompt(checkpoint, tokens):
    return Tokenizer(checkpoint).encode("\n\n".join(map(_prose, sorted(topics))))[:tokens]


def _prose(topic):
    """Paragraphs only, without the headings, the examples and the line breaks."""
    paragraphs = [text for text in topics[topic].split("\n\n") if text[:1].isalpha() and text.rstrip().endswith(".")]
    return "\n\n".join(" ".join(text.split()) for text in paragraphs)
