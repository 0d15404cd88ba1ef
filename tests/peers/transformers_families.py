"""Runs in the transformers environment: writes a small random model of each family, and what transformers makes of it.

Usage: transformers_families.py CASES.json FOLDER. Each case gets FOLDER/NAME/, with the truth in `truth.npz`.
"""

import runpy
from pathlib import Path

import torch

CASES = runpy.run_path(str(Path(__file__).with_name("transformers_cases.py")))


def truth(folder, case):
    ids, (model, body, layers, norm) = case["ids"], CASES["load"](folder)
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


if __name__ == "__main__":
    CASES["answer_cases"](truth)
