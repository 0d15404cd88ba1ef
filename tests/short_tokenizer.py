"""The real tokenizer cut down to its first tokens. Reading the whole one takes most of a small model's loading time."""

import json
import shutil

SIZE = 1024


def write_short_tokenizer(folder, checkpoint):
    """Write the tokenizer's files into `folder`, which can then stand for `checkpoint` in tiny_model.py."""
    whole = json.loads((checkpoint / "tokenizer.json").read_text(encoding="utf-8"))
    model = whole["model"]
    model["vocab"] = {written: token for written, token in model["vocab"].items() if token < SIZE}
    pairs = (rule.split(" ") if isinstance(rule, str) else rule for rule in model["merges"])
    model["merges"] = [pair for pair in pairs if {*pair, "".join(pair)} <= model["vocab"].keys()]
    (folder / "tokenizer.json").write_text(json.dumps(whole), encoding="utf-8")
    for name in ("tokenizer_config.json", "special_tokens_map.json"):
        shutil.copyfile(checkpoint / name, folder / name)
    return folder
