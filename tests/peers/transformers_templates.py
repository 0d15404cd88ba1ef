"""Runs in the transformers environment: renders each template of a folder for each chat, or gives null."""

import json
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from transformers import AutoTokenizer
from transformers.utils import chat_template_utils


def main(checkpoint, templates, chats, moment):
    chat_template_utils.datetime = SimpleNamespace(now=lambda: datetime.fromisoformat(moment))
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    chats = json.loads(Path(chats).read_text(encoding="utf-8"))

    def render(file, chat):
        source = file.read_text(encoding="utf-8")
        try:
            return tokenizer.apply_chat_template(chat, chat_template=source, tokenize=False, add_generation_prompt=True)
        except Exception:
            return None

    files = Path(templates).glob("*.jinja")
    print(json.dumps({file.stem: {name: render(file, chat) for name, chat in chats.items()} for file in files}))


main(*sys.argv[1:])
