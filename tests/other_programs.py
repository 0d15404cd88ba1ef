"""Lays models out as Ollama, LM Studio and the Hub client do."""

import hashlib
import json
import shutil

from gguf import GGUFWriter


def write_header(path, architecture, metadata):
    """A GGUF file with no tensors, which is enough to tell what kind of model it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = GGUFWriter(path, architecture)
    for key, value in metadata.items():
        (writer.add_string if isinstance(value, str) else writer.add_uint32)(key, value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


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
