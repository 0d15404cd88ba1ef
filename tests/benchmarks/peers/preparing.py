"""Makes every engine's files from one checkpoint, and keeps them in .peers/ for the next run."""

import hashlib
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

from huggingface_hub import snapshot_download

from tests.benchmarks.peers.contenders import ENGINES, Contender
from tests.peers.environments import ENVIRONMENTS, run_in
from tokenglass import convert
from tokenglass.folders import bundled
from tokenglass.library import catalogue, store
from tokenglass.library.folder import TEXT_FILES
from tokenglass.library.source import resolve
from tokenglass.progress import unreported

OURS_8, OURS_4 = "Tokenglass 8-bit", "Tokenglass 4-bit"
Q8_0, Q4_0, Q4_K_M = "llama.cpp Q8_0", "llama.cpp Q4_0", "llama.cpp Q4_K_M"


def note(message):
    print(f"{message}…", file=sys.stderr, flush=True)


def fingerprint(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


class Files:
    def __init__(self, name):
        self.entry = entry = catalogue.find(name)
        self.folder = ENVIRONMENTS / "benchmark" / entry.name
        self.folder.mkdir(parents=True, exist_ok=True)
        wanted = [*TEXT_FILES, "model*.safetensors", "model.safetensors.index.json"]
        self.checkpoint = Path(snapshot_download(entry.repository, revision=entry.revision, allow_patterns=wanted))

    def contenders(self, engines):
        makers = [
            ("tokenglass", OURS_8, lambda: self.converted("int8")),
            ("llama-cpp", Q8_0, lambda: self.gguf("Q8_0")),
            ("tokenglass", OURS_4, lambda: self.converted("int4")),
            ("llama-cpp", Q4_0, lambda: self.gguf("Q4_0")),
            ("llama-cpp", Q4_K_M, lambda: self.gguf("Q4_K_M")),
            ("genai", "onnxruntime-genai int4", lambda: self._made("genai", self._build_genai)),
            ("transformers", "transformers fp32", lambda: self.checkpoint),
        ]
        return [Contender(title, engine, make()) for engine, title, make in makers if engine in engines]

    def gguf(self, kind):
        """F16, or any type that llama.cpp's quantiser makes from it, such as Q8_0, Q4_0 or Q4_K_M."""

        def make(new):
            source = self.checkpoint if kind == "F16" else self.gguf("F16")
            run_in("llama-cpp", ENGINES / "write_gguf.py", source, new / f"{kind}.gguf", kind)

        return self._made(f"gguf-{kind}", make) / f"{kind}.gguf"

    def converted(self, precision):
        """Converted again whenever the converter changes."""
        sources = [*sorted(Path(convert.__file__).parent.glob("*.py")), bundled("models/calibration.txt")]
        name = f"{precision}-{fingerprint(*(source.read_bytes() for source in sources))}"
        for old in self.folder.glob(f"{precision}-*"):
            if old.name != name:
                shutil.rmtree(old)

        def make(new):
            with mock.patch.dict(os.environ, TOKENGLASS_HOME=str(new / "home")):
                for file in list(store.install(resolve(str(self.checkpoint)), precision, unreported).iterdir()):
                    file.rename(new / file.name)
            shutil.rmtree(new / "home")

        return self._made(name, make)

    def _build_genai(self, new):
        flags = ["-i", self.checkpoint, "-o", new, "-c", new / "cache", "-p", "int4", "-e", "cpu"]
        run_in("genai", "-m", "onnxruntime_genai.models.builder", *flags, "--extra_options", "hf_token=false")
        shutil.rmtree(new / "cache", ignore_errors=True)

    def _made(self, name, make):
        folder, unfinished = self.folder / name, self.folder / f"unfinished-{name}"
        if not folder.exists():
            note(f"Making {name}")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            make(unfinished)
            unfinished.rename(folder)
        return folder
