"""Runs in the transformers environment: each head's scores on a probe, from transformers' own attention weights.

Usage: transformers_heads.py CASES.json FOLDER. Each case gets FOLDER/NAME/truth.npz.
"""

import runpy
from pathlib import Path

import torch

CASES = runpy.run_path(str(Path(__file__).with_name("transformers_cases.py")))


def truth(folder, case):
    ids, (model, *_) = case["ids"], CASES["load"](folder)
    weights = torch.cat(model(torch.tensor([ids]), output_attentions=True).attentions)
    later = range(2, len(ids))
    pairs = {
        "previous": [(query, query - 1) for query in later],
        "induction": [(query, ids.index(ids[query]) + 1) for query in later if ids[query] in ids[:query]],
        "sink": [(query, 0) for query in later],
    }
    return {
        name: torch.stack([weights[:, :, query, key] for query, key in chosen]).mean(0)
        for name, chosen in pairs.items()
    }


if __name__ == "__main__":
    CASES["answer_cases"](truth)
