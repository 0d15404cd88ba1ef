"""A two-layer decoder with random weights, written as ONNX in each exporter's dialect, and computed in NumPy."""

import json

import numpy as np
import onnx
from onnx import numpy_helper

WIDTH, LAYERS, VOCABULARY, CONTEXT, SWITCH = 16, 2, 130, 160, 20
_random = np.random.default_rng(0)
WEIGHTS = {
    name: _random.standard_normal(shape, np.float32) * scale
    for name, shape, scale in [
        ("table", (VOCABULARY, WIDTH), 1),
        ("near", (CONTEXT, WIDTH), 1),
        ("far", (CONTEXT, WIDTH), 1),
        ("head", (WIDTH, VOCABULARY), 0.25),
        *((f"w{part}{layer}", (WIDTH, WIDTH), 0.25) for layer in range(LAYERS) for part in "qkv"),
    ]
}
_INTEGERS = {"zero": 0, "one": 1, "switch": SWITCH, "at0": [0], "at1": [1], "back": [-1], "end": [2**30]}


def true_logits(ids, switch=CONTEXT):
    """`[tokens, vocabulary]`. A text longer than `switch` has other position vectors, as a stand-in for Phi's."""
    state = WEIGHTS["table"][ids] + WEIGHTS["far" if len(ids) > switch else "near"][: len(ids)]
    for layer in range(LAYERS):
        queries, keys, values = (state @ WEIGHTS[f"w{part}{layer}"] for part in "qkv")
        weights = np.tril(np.exp((queries @ keys.T / 4).astype(np.float64)))
        state = state + weights / weights.sum(axis=1, keepdims=True) @ values
    return state @ WEIGHTS["head"]


def write_text_files(folder, extra_tokens=()):
    """A tokenizer with one token for each ASCII character, and two control tokens."""
    folder.mkdir(parents=True, exist_ok=True)
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [("<s>", True), ("</s>", True), *extra_tokens]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": 128 + i, "content": c, "special": s, **flags} for i, (c, s) in enumerate(added)],
        "model": {"type": "BPE", "vocab": {chr(code): code for code in range(128)}, "merges": []},
    }
    template = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}<s>"
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", {"chat_template": template, "eos_token": "</s>"})


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def write_export(folder, name="model.onnx", *, attention="plain", external=False, **options):
    """A whole folder. With "grouped" attention it is onnxruntime-genai's, and has no config.json."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    model = make_graph(attention=attention, **options)
    onnx.save(model, path, save_as_external_data=external, location=f"{path.name}_data")
    if attention == "grouped":
        write_text_files(path.parent)
        decoder = {"filename": path.name, "head_size": WIDTH, "num_key_value_heads": 1}
        described = {"type": "llama", "context_length": CONTEXT, "eos_token_id": [7.0, 129], "decoder": decoder}
        write_json(path.parent / "genai_config.json", {"model": described})
    else:
        write_text_files(folder)
        write_json(folder / "config.json", {"model_type": "tiny", "max_position_embeddings": CONTEXT})
    if options.get("switches"):
        rotary = {"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": SWITCH}
        write_json(folder / "config.json", {"max_position_embeddings": CONTEXT} | rotary)
    return folder


def make_graph(*, attention="plain", cache="past", rows="all", half=False, length="new", switches=False, causal=True):
    """`cache` is past, merged or none, and `rows` is all, last or kept. Only a past can do without being `causal`."""
    kind = "float16" if half else "float"
    inputs = [f"int64[b, {length}] input_ids", "int64[b, total] attention_mask", f"int64[b, {length}] position_ids"]
    outputs = [f"{kind}[b, rows, {VOCABULARY}] logits"]
    size = "head_size" if attention == "grouped" else WIDTH
    for layer in range(LAYERS * (cache != "none")):
        inputs += [f'{kind}[b, 1, past, {size}] "past_key_values.{layer}.{part}"' for part in ("key", "value")]
        outputs += [f'{kind}[b, 1, total, {size}] "present.{layer}.{part}"' for part in ("key", "value")]
    inputs += ["bool[1] use_cache_branch"] * (cache == "merged") + ["int64 num_logits_to_keep"] * (rows == "kept")
    body = f"""
        shape = Shape(attention_mask)  total = Gather(shape, one)  places = Range(zero, total, one)
        long = Greater(total, switch)  positions = {"Where(long, far, near)" if switches else "Identity(near)"}
        words = Gather(table, input_ids)  order = Gather(positions, position_ids)  state0 = Add(words, order)
        column = Unsqueeze(position_ids, back)  visible = LessOrEqual(places, column)
        mask = Where(visible, seen, hidden)
        total32 = Cast<to=6>(total)  counted = ReduceSum<keepdims=0>(attention_mask, at1)
        last = Sub(counted, one)  last32 = Cast<to=6>(last)
    """
    body += "".join(_layer(layer, attention, cache, causal) for layer in range(LAYERS))
    if rows == "kept":
        body += "minus = Neg(num_logits_to_keep)  first = Unsqueeze(minus, at0) "
    first = {"all": "at0", "last": "back", "kept": "first"}[rows]
    body += f"final = Slice(state{LAYERS}, {first}, end, at1)  logits = MatMul(final, head)"
    header = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} tiny ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {body} }}")
    floats = WEIGHTS | {"seen": 0, "hidden": -1e4, "scale": 0.25}
    arrays = {name: np.array(value, np.float16 if half else np.float32) for name, value in floats.items()}
    arrays |= {name: np.array(value, np.int64) for name, value in _INTEGERS.items()}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


def _layer(n, attention, cache, causal):
    past_k, past_v, keys, values = (f'"{t}.{n}.{p}"' for t in ("past_key_values", "present") for p in ("key", "value"))
    text = "".join(f"{part}{n} = MatMul(state{n}, w{part}{n}) " for part in "qkv")
    if attention == "grouped":
        return f"""{text} mixed{n}, {keys}, {values} = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>
            (q{n}, k{n}, v{n}, {past_k}, {past_v}, last32, total32)  state{n + 1} = Add(state{n}, mixed{n}) """
    text += "".join(f"{part}4{n} = Unsqueeze({part}{n}, at1) " for part in "qkv")

    def attend(with_past, masked, k, v, weights):
        return f"""
            {k} = {f"Concat<axis=2>({past_k}, k4{n})" if with_past else f"Identity(k4{n})"}
            {v} = {f"Concat<axis=2>({past_v}, v4{n})" if with_past else f"Identity(v4{n})"}
            t{weights} = Transpose<perm=[0, 1, 3, 2]>({k})  d{weights} = MatMul(q4{n}, t{weights})
            s{weights} = Mul(d{weights}, scale)  m{weights} = Add(s{weights}, {"mask" if masked else "seen"})
            {weights} = Softmax(m{weights})
        """

    if cache == "merged":
        text += f"""{keys}, {values}, p{n} = If(use_cache_branch) <
            then_branch = yes{n} () => (ka, va, pa) {{ {attend(True, causal, "ka", "va", "pa")} }},
            else_branch = no{n} () => (kb, vb, pb) {{ {attend(False, True, "kb", "vb", "pb")} }}> """
    else:
        text += attend(cache == "past", causal, keys, values, f"p{n}")
    return (
        f"{text} o{n} = MatMul(p{n}, {values})  mixed{n} = Squeeze(o{n}, at1)  state{n + 1} = Add(state{n}, mixed{n}) "
    )
