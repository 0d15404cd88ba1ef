"""Runs in the transformers environment: writes a small random model of each family, and what transformers makes of it.

Usage: transformers_families.py CASES.json FOLDER. Each case gets FOLDER/NAME/, with the truth in `truth.npz`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM


def write_random(config, folder):
    """The published config.json stays as the case spells it; transformers' own spelling goes beside it."""
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
    with torch.no_grad():
        for name, values in model.named_parameters():
            # Fresh norms are all ones and fresh biases all zeros, which would hide their absence.
            if values.ndim == 1:
                values.add_(0.3 * torch.randn_like(values))
            else:
                inputs = values.shape[0 if ".c_" in name else -1]
                values.normal_(0, 1.5 / inputs**0.5)
    model.save_pretrained(folder)
    (folder / "config.json").rename(folder / "saved_config.json")
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")


@torch.no_grad()
def truth(folder, ids):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()
    body = getattr(model.base_model, "language_model", model.base_model)
    layers, norm = (body.h, body.ln_f) if hasattr(body, "h") else (body.layers, body.norm)
    states = []
    layers[0].register_forward_pre_hook(lambda _, inputs: states.append(inputs[0]))
    for layer in layers:
        layer.register_forward_hook(lambda _, __, out: states.append(out[0] if isinstance(out, tuple) else out))
    result = model(torch.tensor([ids]), output_attentions=True)
    last = torch.cat(states)[:, -1]
    lens = model.lm_head(norm(last[1:])) / getattr(model.config, "logits_scaling", 1)
    return {
        "logits": result.logits[0, -1],
        "log_p": result.logits[0].log_softmax(-1),
        "attention": torch.cat(result.attentions),
        "states": last,
        "lens": lens.log_softmax(-1),
        "embeddings": model.get_input_embeddings().weight[ids],
        "parameters": torch.tensor(sum(values.numel() for values in body.parameters()))
        + (model.lm_head.weight is not model.get_input_embeddings().weight) * model.lm_head.weight.numel(),
    }


def main(cases, target):
    torch.set_num_threads(1)
    for name, case in json.loads(cases.read_text(encoding="utf-8")).items():
        folder = target / name
        if "config" in case:
            write_random(case["config"], folder)
        folder.mkdir(exist_ok=True)
        found = truth(case.get("folder", folder), case["ids"])
        np.savez(folder / "truth.npz", **{key: values.detach().numpy() for key, values in found.items()})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
