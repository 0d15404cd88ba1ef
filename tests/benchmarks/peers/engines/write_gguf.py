"""`write_gguf.py SOURCE TARGET TYPE`: a GGUF file of a SmolLM2, a Granite or a SmolLM3.

F16 is written from a checkpoint. The other types, such as Q4_K_M, are made from that file by llama.cpp's own quantiser.
"""

import ctypes
import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - importing it teaches NumPy bfloat16
import numpy as np
from safetensors import safe_open

ARCHITECTURES = {"llama": "llama", "granite": "granite", "granitemoehybrid": "granite", "smollm3": "smollm3"}
# llama.cpp's names for the pre-tokenizers of these models, by the size of the vocabulary.
PRE_TOKENIZERS = {49_152: "smollm", 100_352: "dbrx", 128_256: "smaug-bpe"}


def read_json(path):
    return json.loads(path.read_bytes())


def describe(writer, config):
    layers, kv_heads = config["num_hidden_layers"], config["num_key_value_heads"]
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config.get("shared_intermediate_size", config["intermediate_size"]))
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv([kv_heads] * layers if writer.arch == "granite" else kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    if writer.arch == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer, checkpoint, config):
    tokenizer, kinds = read_json(checkpoint / "tokenizer.json"), gguf.TokenType
    tokens = {token: (text, kinds.NORMAL) for text, token in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED
    rows = [tokens.get(token, (f"[PAD{token}]", kinds.UNUSED)) for token in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["vocab_size"]])
    writer.add_token_list([text for text, _ in rows])
    writer.add_token_types([int(kind) for _, kind in rows])
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)  # The merges, the template, and special IDs.


def tensors(checkpoint, config):
    """Each in fp32, under the name that it would have in a Llama."""
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for path in sorted(checkpoint.glob("*.safetensors")):
        with safe_open(path, "numpy", backend="pread") as file:
            for name in file.keys():  # noqa: SIM118 - it is no dictionary
                tensor = file.get_tensor(name).astype(np.float32)
                if name.endswith(
                    ("q_proj.weight", "k_proj.weight")
                ):  # llama.cpp turns neighbours, not a head's halves.
                    tensor = tensor.reshape(-1, 2, half_head, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
                if "shared_mlp.input_linear" in name:
                    for role, half in zip(("mlp.gate_proj", "mlp.up_proj"), np.split(tensor, 2), strict=True):
                        yield name.replace("shared_mlp.input_linear", role), half
                else:
                    yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


def write_f16(checkpoint, target):
    config = read_json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(target, ARCHITECTURES[config["model_type"]], use_temp_file=True)
    describe(writer, config)
    add_tokenizer(writer, checkpoint, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors(checkpoint, config):
        stored = tensor.astype(np.float16) if tensor.ndim == 2 else tensor
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise(source, target, kind):
    import llama_cpp  # Only the benchmark's environment has it, and the tests use this file's writer too.

    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    assert llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(options)) == 0


if __name__ == "__main__":
    source, target, kind = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    if kind == "F16":
        write_f16(source, target)
    else:
        quantise(source, target, kind)
