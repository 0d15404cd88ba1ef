"""Reads Ollama's folder, where manifests/HOST/OWNER/MODEL/TAG names a model and blobs/ holds its files by hash."""

import contextlib
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

_DEFAULT_HOST, _DEFAULT_OWNER = "registry.ollama.ai", "library"
_WEIGHTS, _ADAPTER, _TENSOR = (f"application/vnd.ollama.image.{kind}" for kind in ("model", "adapter", "tensor"))
_DIGEST = re.compile("sha256[:-]([0-9a-fA-F]{64})")
_MOST_MANIFESTS, _MOST_BYTES = 1000, 2**20


class _Layer(msgspec.Struct, rename="camel"):
    """One file of a model."""

    media_type: str
    digest: str


class _Manifest(msgspec.Struct):
    """The list of a model's files. A model that runs in Ollama's cloud has none."""

    layers: list[_Layer] | None = None


@dataclass(frozen=True)
class Tagged:
    """A model under one of its names, as `ollama list` gives it. With a `problem`, `path` is its manifest."""

    name: str
    path: Path
    problem: str = ""


def models(folder: Path) -> list[Tagged]:
    """Damaged manifests are passed over, as Ollama passes them over."""
    found = []
    manifests: list[Path] = []
    with contextlib.suppress(OSError):
        manifests += itertools.islice(folder.glob("manifests/*/*/*/[!.]*"), _MOST_MANIFESTS)
    for manifest in sorted(manifests):
        with contextlib.suppress(OSError, ValueError, RuntimeError, msgspec.MsgspecError):
            found += _read(folder, manifest)
    return found


def title(blob: Path) -> str | None:
    """The name of the model whose weights these are, if the file is one of Ollama's. Of several, the first."""
    if blob.parent.name != "blobs" or not _DIGEST.fullmatch(blob.name):
        return None
    return next((model.name for model in models(blob.parent.parent) if model.path == blob), None)


def _read(folder: Path, manifest: Path) -> list[Tagged]:
    inside = manifest.resolve().is_relative_to((folder / "manifests").resolve())
    if not (inside and manifest.is_file() and manifest.stat().st_size <= _MOST_BYTES):
        return []
    layers = msgspec.json.decode(manifest.read_bytes(), type=_Manifest).layers or []
    host, owner, model, tag = manifest.parts[-4:]
    prefix = f"{host}/{owner}/" if host != _DEFAULT_HOST else f"{owner}/" * (owner != _DEFAULT_OWNER)
    name, kinds = f"{prefix}{model}:{tag}", {layer.media_type for layer in layers}
    weights = [_DIGEST.fullmatch(layer.digest) for layer in layers if layer.media_type == _WEIGHTS]
    if _TENSOR in kinds:
        return [Tagged(name, manifest, "Ollama keeps this model tensor by tensor, not as GGUF. Use a GGUF copy.")]
    if not (weights and weights[0]):
        return []
    if _ADAPTER in kinds:  # Its weights alone are the base model, under a name that promises something else.
        return [Tagged(name, manifest, "This model adds an adapter to another, which Tokenglass cannot apply.")]
    return [Tagged(name, folder / "blobs" / f"sha256-{weights[0][1]}")]
