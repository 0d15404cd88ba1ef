"""Each engine's distributions against those of transformers in fp32. They repeat exactly, so they are kept."""

import json
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.peers.contenders import Contender
from tests.benchmarks.peers.preparing import fingerprint, note
from tests.benchmarks.peers.texts import GIVEN, windows
from tests.peers.environments import PINS
from tokenglass.engine import runtime
from tokenglass.engine.kernels.library import available_kernels
from tokenglass.library.folder import read_manifest

_CHECKED = 16


class Judge:
    def __init__(self, files, count, threads):
        self._files, self._threads = files, threads
        texts = windows(files.checkpoint, count)
        self._kinds, self._windows = list(texts), [ids for kind in texts.values() for ids in kind]
        self.tokens = sum(len(ids) - GIVEN for ids in self._windows)
        stored = files.folder / f"reference-{fingerprint(self._windows)}.npy"
        if not stored.exists():
            reference = Contender("transformers fp32", "transformers", files.checkpoint, {"frugal": True})
            np.save(stored, self._logits(reference, self._windows))
        self._reference = np.load(stored, mmap_mode="r")

    def measure(self, contender):
        """Mean KL divergence in nats for each kind of text and for all, and how often the top token is the same."""

        def compute():
            pairs = zip(self._reference, self._logits(contender, self._windows), strict=True)
            divergences, agreements = np.array([_compare(*pair) for pair in pairs]).T
            by_kind = divergences.reshape(len(self._kinds), -1).mean(axis=1).tolist()
            return dict(zip(self._kinds, by_kind, strict=True)) | {"all": divergences.mean(), "top": agreements.mean()}

        return self._kept(contender, compute)

    def check_gguf(self):
        """The KL divergence of the unquantised GGUF, which shows that llama.cpp was given the same model."""
        contender = Contender("llama.cpp F16", "llama-cpp", self._files.gguf("F16"))

        def compute():
            (logits,) = self._logits(contender, [self._windows[0][: GIVEN + _CHECKED]])
            return _compare(self._reference[0, :_CHECKED], logits)[0]

        divergence = self._kept(contender, compute)
        assert divergence < 1e-4, f"The F16 GGUF differs from the checkpoint: its KL divergence is {divergence}."
        return divergence

    def _kept(self, contender, compute):
        if contender.engine == "tokenglass":
            key = fingerprint(
                read_manifest(contender.path).files, runtime.version(), available_kernels().name, self._windows
            )
        else:
            pins = [(PINS / f"{contender.engine}.txt").read_bytes()]
            key = fingerprint(contender.path.name, contender.settings, pins, self._windows)
        stored = self._files.folder / f"fidelity-{key}.json"
        if not stored.exists():
            stored.write_text(json.dumps(compute()), encoding="utf-8")
        return json.loads(stored.read_bytes())

    def _logits(self, contender, texts):
        note(f"Scoring with {contender.title}")
        with tempfile.TemporaryDirectory() as scratch, contender.running(self._threads) as ask:
            ask("score", texts, GIVEN, str(Path(scratch) / "logits.npy"))
            return np.load(Path(scratch) / "logits.npy")


def _compare(reference, logits):
    true, other = _log_softmax(reference), _log_softmax(logits)
    return (np.exp(true) * (true - other)).sum(axis=1).mean(), (true.argmax(axis=1) == other.argmax(axis=1)).mean()


def _log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
