"""Runs in the transformers environment: each model's token IDs for some texts, and its prompts for some chats."""

import json
import sys
from pathlib import Path

from transformers import AutoTokenizer


def answers(folder, texts, chats):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    prompts = [tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True) for chat in chats]
    return {
        "texts": [tokenizer(text).input_ids for text in texts],
        "prompts": [[prompt, tokenizer(prompt, add_special_tokens=False).input_ids] for prompt in prompts],
    }


asked = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
print(json.dumps({name: answers(folder, asked["texts"], asked["chats"]) for name, folder in asked["folders"].items()}))
