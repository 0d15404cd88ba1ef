"""Runs in the transformers environment: each head's scores on a probe, from transformers' own attention weights.

Usage: transformers_heads.py CASES.json FOLDER. Each case gets FOLDER/NAME.npz, and a random model FOLDER/NAME/.
"""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM

write_random = runpy.run_path(str(Path(__file__).with_name("transformers_families.py")))["write_random"]


def scores(folder, ids):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()
    weights = torch.cat(model(torch.tensor([ids]), output_attentions=True).attentions)
    later = range(2, len(ids))
    pairs = {
        "previous": [(query, query - 1) for query in later],
        "induction": [(query, ids.index(ids[query]) + 1) for query in later if ids[query] in ids[:query]],
        "sink": [(query, 0) for query in later],
    }
    return {
        name: torch.stack([weights[:, :, query, key] for query, key in chosen]).mean(0).numpy()
        for name, chosen in pairs.items()
    }


@torch.no_grad()
def main(cases, target):
    torch.set_num_threads(1)
    for name, case in json.loads(cases.read_text(encoding="utf-8")).items():
        if "config" in case:
            write_random(case["config"], target / name)
        np.savez(target / f"{name}.npz", **scores(case.get("folder", target / name), case["ids"]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
