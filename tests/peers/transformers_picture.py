"""Runs in the transformers environment: the values that the picture of the model shows, with PyTorch's hooks.

Usage: transformers_picture.py CASES.json FOLDER. Each case gets FOLDER/NAME/truth.npz.
"""

import runpy
from pathlib import Path

import torch

WHY = runpy.run_path(str(Path(__file__).with_name("transformers_why.py")))
CASES, Hooked, held = WHY["CASES"], WHY["Hooked"], WHY["held"]


def down_projection(block):
    part = getattr(block, "shared_mlp", None) or block.mlp
    return next(getattr(part, name) for name in ("down_proj", "output_linear", "c_proj") if hasattr(part, name))


def shares(project, operand, groups, after, scale):
    """What each of so many equal groups of channels adds to the stream. Gemma has a norm `after` the projection."""
    masks = torch.eye(groups).repeat_interleave(len(operand) // groups, dim=1)
    alone = project(masks * operand) - project(0 * operand)
    return scale * (alone if after is None else held(after, project(operand))(alone))


def step(hooked, ids, layer):
    model, blocks, config = hooked.model, hooked.layers, hooked.config
    count, heads, scale = len(blocks), config.num_attention_heads, getattr(config, "residual_multiplier", 1)
    gemma = hasattr(blocks[0], "post_feedforward_layernorm")
    middle = (
        "pre_feedforward_layernorm" if gemma else "ln_2" if hasattr(blocks[0], "ln_2") else "post_attention_layernorm"
    )
    ends = [
        (block, hooked.projection(n), getattr(block, middle), down_projection(block)) for n, block in enumerate(blocks)
    ]
    *inside, final = (seen[-1] for seen in hooked.seen(ids, [*sum(ends, ()), hooked.norm], inputs=True))
    # A hook fires as its module ends, so a block's own comes after those of its parts.
    blends, halfway, activations, entering = (inside[index::4] for index in range(4))
    output = model(torch.tensor([ids]), output_attentions=True, use_cache=True)
    head_updates = torch.stack(
        [
            shares(hooked.projection(n), blends[n], heads, blocks[n].post_attention_layernorm if gemma else None, scale)
            for n in range(count)
        ]
    )
    after = blocks[layer].post_feedforward_layernorm if gemma else None
    neurons = shares(down_projection(blocks[layer]), activations[layer], len(activations[layer]), after, scale)
    strongest = neurons.norm(dim=1).topk(8).indices
    rows = model.lm_head.weight / getattr(config, "logits_scaling", 1)
    read = held(hooked.norm, final)
    cache = output.past_key_values.layers[layer]
    return {
        "states": torch.stack([*(state for pair in zip(entering, halfway, strict=True) for state in pair), final]),
        "logits": output.logits[0, -1],
        "weights": torch.stack([weights[0, :, -1] for weights in output.attentions]),
        "keys": cache.keys[0],
        "values": cache.values[0],
        "blends": blends[layer].reshape(heads, -1),
        "head_updates": head_updates,
        "neuron_sizes": neurons.norm(dim=1),
        "pushes": torch.stack([read(neurons[neuron]) for neuron in strongest]) @ (rows - rows.mean(0)).T,
    }


def parameters(hooked):
    blocks = hooked.layers
    attention = blocks[0].attn if hasattr(blocks[0], "attn") else blocks[0].self_attn
    parts = attention, getattr(blocks[0], "shared_mlp", None) or blocks[0].mlp
    return [sum(one.numel() for name, one in part.named_parameters() if "norm" not in name) for part in parts]


def truth(folder, case):
    hooked = Hooked(folder)
    ids = hooked.encode(case["text"])
    found = {f"real_{key}": value for key, value in step(hooked, ids, case["layer"]).items()}
    with hooked.changed(**case["changes"]):
        found |= {f"changed_{key}": value for key, value in step(hooked, ids, case["layer"]).items()}
    return found | {"ids": ids, "parameters": parameters(hooked)}


if __name__ == "__main__":
    CASES["answer_cases"](truth)
