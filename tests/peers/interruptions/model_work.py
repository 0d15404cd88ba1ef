"""Work on models: downloading one, converting a checkpoint or a GGUF file, and fitting a lens."""

import shutil
from pathlib import Path

from tests.peers.interruptions.work import Work
from tokenglass.cli.main import main
from tokenglass.library import lens_file, store
from tokenglass.library.folder import read_manifest, verify
from tokenglass.library.source import resolve
from tokenglass.progress import unreported


class Conversion(Work):
    def __init__(self, home, models):
        super().__init__(home, models)
        self.model = str(self.source(models))
        self._folder = store.location(resolve(self.model), "int8")

    def source(self, models):
        return models.large

    def prepare(self):
        shutil.rmtree(self._folder, ignore_errors=True)
        return "-m", "tokenglass", "models", "pull", self.model

    def measure(self):
        super().measure()
        self._files = verify(self._folder, unreported).files

    def begun(self):
        return any(self.home.glob("unfinished/*/converting"))

    def done(self):
        return self._folder.exists()

    def check(self):
        assert not self._folder.exists() or verify(self._folder, unreported).files == self._files


class Gguf(Conversion):
    def source(self, models):
        self._original = models.gguf.read_bytes()
        return models.gguf

    def check(self):
        super().check()
        assert Path(self.model).read_bytes() == self._original


class Download(Conversion):
    def source(self, models):
        return "someone/tiny"

    def begun(self):
        return any(self.home.glob("unfinished/*/downloads/*/config.json*"))

    def done(self):
        return super().begun()


class Lens(Work):
    def __init__(self, home, models):
        super().__init__(home, models)
        self._folder = store.location(resolve(self.model), "int8")
        self._file = lens_file.location(self._folder)

    def prepare(self):
        self._file.unlink(missing_ok=True)
        return Path(__file__).with_name("fit_lens.py"), self.model

    def measure(self):
        super().measure()
        self._fitted = self._file.read_bytes()

    def begun(self):
        return self.said("Fitting")

    def writing(self):
        return any(self._folder.glob(".*.tmp"))

    def done(self):
        return self._file.exists()

    def check(self):
        assert not self._file.exists() or self._file.read_bytes() == self._fitted

    def try_again(self, app):
        assert main(["inspect", "layers", "Hi", "--lens", "calibrated", "--model", self.model, "--threads", "1"]) == 0
        assert lens_file.read(self._folder, read_manifest(self._folder))
        assert not self.writing()
