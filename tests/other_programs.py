"""Lays models out as Ollama, LM Studio and the Hub client do."""

import hashlib
import json
import shutil

import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf import GGUFWriter, SpecialVocab, TokenType, quants

_WIDTH = 32


def write_gguf(path, text_files=None, *, architecture="llama", keys=None):
    """A one-layer model in Q8_0 with the tokenizer in `text_files`, or without them, a header of `keys` alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = GGUFWriter(path, architecture)
    for key, value in (keys or {}).items():
        (writer.add_string if isinstance(value, str) else writer.add_uint32)(key, value)
    if text_files:
        _add_model(writer, text_files)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_model(writer, text_files):
    tokenizer = json.loads((text_files / "tokenizer.json").read_text(encoding="utf-8"))
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    controls = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_block_count(1)
    writer.add_context_length(512)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in controls else TokenType.NORMAL for token in tokens])
    SpecialVocab(text_files, load_merges=True).add_to_gguf(writer, quiet=True)
    parts = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    random = np.random.default_rng(0)
    for name, rows in ({"token_embd": len(tokens)} | {f"blk.0.{part}": _WIDTH for part in parts}).items():
        codes = quants.quantize(random.standard_normal((rows, _WIDTH), np.float32) / 6, Type.Q8_0)
        writer.add_tensor(f"{name}.weight", codes, raw_dtype=Type.Q8_0)
    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))


def add_to_ollama(folder, name, **layers):
    """`name` is host/owner/model/tag, and `layers` are files by kind. Returns the first blob."""
    (folder / "blobs").mkdir(parents=True, exist_ok=True)
    listed, blobs = [], []
    for kind, file in layers.items():
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        blobs.append(shutil.copyfile(file, folder / "blobs" / f"sha256-{digest}"))
        listed.append({"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}", "size": 1})
    manifest = folder / "manifests" / name
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"schemaVersion": 2, "config": {}, "layers": listed}))
    return blobs[0] if blobs else None


def add_to_hub_cache(cache, repository, files, commit="a" * 40, *, main=True):
    """Returns the snapshot, whose files are links into blobs/."""
    top = cache / f"models--{repository.replace('/', '--')}"
    snapshot = top / "snapshots" / commit
    for folder in (snapshot, top / "blobs", top / "refs"):
        folder.mkdir(parents=True, exist_ok=True)
    if main:
        (top / "refs" / "main").write_text(commit)
    for file in files:
        blob = shutil.copyfile(file, top / "blobs" / hashlib.sha256(file.read_bytes()).hexdigest())
        (snapshot / file.name).symlink_to(f"../../blobs/{blob.name}")
    return snapshot


def fingerprint(folder):
    """Changes if anything in the folder is written, added or removed."""
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}
