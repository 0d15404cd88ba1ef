"""`write_gguf.py CHECKPOINT FOLDER`: a SmolLM2 as F16.gguf, and from it Q8_0 and Q4_0 by llama.cpp's own quantiser."""

import ctypes
import json
import sys
from pathlib import Path

import gguf
import llama_cpp
import ml_dtypes  # noqa: F401 - importing it teaches NumPy bfloat16
import numpy as np
from safetensors import safe_open


def describe(writer, config, tokenizer):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def write_f16(checkpoint, target):
    config, tokenizer = (json.loads((checkpoint / name).read_bytes()) for name in ("config.json", "tokenizer.json"))
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    describe(writer, config, tokenizer["model"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    with safe_open(checkpoint / "model.safetensors", "numpy", backend="pread") as file:
        for name in file.keys():  # noqa: SIM118 - it is no dictionary
            tensor = file.get_tensor(name).astype(np.float32)
            if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp turns neighbours, not a head's halves.
                tensor = tensor.reshape(-1, 2, half_head, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            stored = tensor.astype(np.float16) if tensor.ndim == 2 else tensor
            writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


checkpoint, folder = map(Path, sys.argv[1:])
write_f16(checkpoint, folder / "F16.gguf")
for kind in ("Q8_0", "Q4_0"):
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    paths = bytes(folder / "F16.gguf"), bytes(folder / f"{kind}.gguf")
    assert llama_cpp.llama_model_quantize(*paths, ctypes.byref(options)) == 0
