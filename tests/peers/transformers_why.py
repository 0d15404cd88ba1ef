"""Runs in the transformers environment: sources, contributions, switching off and steering, with PyTorch's hooks.

Usage: transformers_why.py CASES.json FOLDER. Each case gets FOLDER/NAME/truth.npz.
"""

import contextlib
import runpy
from pathlib import Path

import torch
from transformers import PreTrainedTokenizerFast

CASES = runpy.run_path(str(Path(__file__).with_name("transformers_cases.py")))


def first(value):
    return value[0] if isinstance(value, tuple) else value


class Hooked:
    def __init__(self, folder):
        self.model, _, self.layers, self.norm = CASES["load"](folder)
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        self.config = self.model.config.get_text_config()

    def encode(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def projection(self, layer):
        block = self.layers[layer]
        return block.attn.c_proj if hasattr(block, "attn") else block.self_attn.o_proj

    def feed_forward(self, layer):
        """The last module before the residual stream."""
        block = self.layers[layer]
        return next(getattr(block, n) for n in ("post_feedforward_layernorm", "shared_mlp", "mlp") if hasattr(block, n))

    def logits(self, ids):
        return self.model(torch.tensor([ids])).logits[0]

    def seen(self, ids, modules, *, inputs=False):
        """What each module gives, or takes, `[tokens, width]`."""
        found = []
        with contextlib.ExitStack() as hooks:
            for module in modules:
                keep = lambda _, given, made: found.append(first(given if inputs else made)[0])  # noqa: E731
                hooks.enter_context(module.register_forward_hook(keep))
            self.logits(ids)
        return found

    def direction(self, steer):
        towards, away = (
            torch.stack([self.seen(self.encode(text), [self.layers[steer["layer"]]])[0][1:].mean(0) for text in texts])
            for texts in (steer["towards"], steer["away"])
        )
        return steer["strength"] * (towards.mean(0) - away.mean(0))

    @contextlib.contextmanager
    def changed(self, off=(), steer=None):
        shift = steer and self.direction(steer)

        def add(_, __, made):
            first(made)[:, 1:] += shift

        def silence(head):
            return lambda _, given: given[0].index_fill(-1, self.channels(given[0].shape[-1], head), 0)

        def skip(_, given, made):
            first(made)[:] = given[0]

        with contextlib.ExitStack() as hooks:
            for layer, _, part in (name.partition(".") for name in off):
                if part == "ff":
                    hook = self.feed_forward(int(layer)).register_forward_hook(lambda _, __, made: made * 0)
                elif part:
                    hook = self.projection(int(layer)).register_forward_pre_hook(silence(int(part)))
                else:
                    hook = self.layers[int(layer)].register_forward_hook(skip)
                hooks.enter_context(hook)
            if steer:
                hooks.enter_context(self.layers[steer["layer"]].register_forward_hook(add))
            yield

    def channels(self, width, head):
        size = width // self.config.num_attention_heads
        return torch.arange(head * size, (head + 1) * size)

    def contributions(self, ids, token):
        count, scale = len(self.layers), getattr(self.config, "residual_multiplier", 1)
        outputs = self.seen(ids, map(self.projection, range(count)), inputs=True)
        forwards = self.seen(ids, map(self.feed_forward, range(count)))
        embedding, final = (state[-1] for state in self.seen(ids, [self.layers[0], self.norm], inputs=True))
        read = held(self.norm, final)
        rows = self.model.lm_head.weight / getattr(self.config, "logits_scaling", 1)
        target = rows[token] - rows.mean(0)
        heads, biases = torch.zeros(count, self.config.num_attention_heads), 0
        for layer, output in enumerate(outputs):
            project, block = self.projection(layer), self.layers[layer]
            is_gemma = hasattr(block, "post_feedforward_layernorm")
            after = held(block.post_attention_layernorm, project(output[-1])) if is_gemma else lambda update: update
            bias = project(0 * output[-1])
            for head in range(heads.shape[1]):
                own = self.channels(output.shape[-1], head)
                alone = torch.zeros_like(output[-1]).index_copy(0, own, output[-1, own])
                heads[layer, head] = read(scale * after(project(alone) - bias)) @ target
            biases += read(scale * after(bias)) @ target
        logits = self.logits(ids)[-1]
        return {
            "logit": logits[token] - logits.mean(),
            "embedding": read(embedding) @ target,
            "heads": heads,
            "feed_forward": torch.stack([read(scale * update[-1]) @ target for update in forwards]),
            "biases": biases + self.norm(0 * final) @ target,
        }

    def sources(self, messages, parts):
        *earlier, last = messages
        reply = self.encode(last["content"])

        def log_p(given):
            prompt = self.encode(self.tokenizer.apply_chat_template(given, tokenize=False, add_generation_prompt=True))
            return self.logits(prompt + reply)[len(prompt) - 1 : -1].log_softmax(-1)[range(len(reply)), reply].sum()

        def without(index, text):
            return [
                one | {"content": one["content"].replace(text, "")} if n == index else one
                for n, one in enumerate(earlier)
            ]

        whole = log_p(earlier)
        return {"log_p": whole, "effects": torch.stack([whole - log_p(without(*part)) for part in parts])}


def held(norm, state):
    """The norm as a linear function, with its scale held as it is for `state`, and no bias."""
    centred = isinstance(norm, torch.nn.LayerNorm)
    epsilon = getattr(norm, "eps", None) or norm.variance_epsilon
    size = ((state - centred * state.mean()).square().mean() + epsilon).sqrt()
    gain = norm.weight + ("Gemma" in type(norm).__name__)
    return lambda vector: (vector - centred * vector.mean()) / size * gain


def truth(folder, case):
    model = Hooked(folder)
    ids = model.encode(case["text"])
    found = {"ids": ids} | model.contributions(ids, case["token"]) | model.sources(case["messages"], case["parts"])
    for key, changes in case["changes"].items():
        with model.changed(**changes):
            found[key] = model.logits(ids)
            if key == "both":
                found |= {f"changed_{field}": value for field, value in model.contributions(ids, case["token"]).items()}
    return found


if __name__ == "__main__":
    CASES["answer_cases"](truth)
