"""Runs in the transformers environment: makes and loads the models that the scripts beside it work on.

Nothing can be imported from this folder there, so those scripts load this file by its path.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

torch.set_num_threads(1)
torch.set_grad_enabled(False)


def answer_cases(truth):
    """Carry out `SCRIPT CASES.json FOLDER`: save the arrays of `truth(model's folder, case)` in FOLDER/NAME/truth.npz.

    A case names a model's `folder`, or has the `config` of a random one, which is written beside its truth.
    """
    cases, target = map(Path, sys.argv[1:])
    for name, case in json.loads(cases.read_text(encoding="utf-8")).items():
        folder = target / name
        folder.mkdir()
        if "config" in case:
            write_random(case["config"], folder)
        if "text_files" in case:
            shutil.copytree(case["text_files"], folder, dirs_exist_ok=True)
        found = truth(case.get("folder", folder), case)
        np.savez(folder / "truth.npz", **{key: torch.as_tensor(value).detach().numpy() for key, value in found.items()})


def load(folder):
    """The model, its body without the output head, the body's layers, and its final norm."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()
    body = getattr(model.base_model, "language_model", model.base_model)
    layers, norm = (body.h, body.ln_f) if hasattr(body, "h") else (body.layers, body.norm)
    return model, body, layers, norm


def write_random(config, folder):
    """The published config.json stays as the case spells it; transformers' own spelling goes beside it."""
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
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
