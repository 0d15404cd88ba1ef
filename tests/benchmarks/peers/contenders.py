"""An engine with a model's file, and the process that runs it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.peers.environments import environment

ENGINES = Path(__file__).parent / "engines"
CONTEXT = 6400


@dataclass(frozen=True)
class Contender:
    """`engine` names a script in engines/, and for a peer its environment too."""

    title: str
    engine: str
    path: Path
    settings: dict = field(default_factory=dict)

    @property
    def size(self):
        return sum(file.stat().st_size for file in (self.path.iterdir() if self.path.is_dir() else [self.path]))

    def using(self, **settings):
        return replace(self, settings=settings)

    @contextlib.contextmanager
    def running(self, threads):
        """Yields `ask(method, *arguments)`."""
        python = sys.executable if self.engine == "tokenglass" else environment(self.engine)
        script = ENGINES / f"with_{self.engine.replace('-', '_')}.py"
        options = json.dumps({"path": str(self.path), "threads": threads, "context": CONTEXT, **self.settings})
        variables = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen([python, script, options], stderr=log, env=variables, **pipes) as process,
        ):

            def ask(method, *arguments):
                time.sleep(0.1)  # The last engine's threads may still be spinning.
                with contextlib.suppress(BrokenPipeError):
                    print(json.dumps([method, arguments]), file=process.stdin, flush=True)
                if answer := process.stdout.readline():
                    return json.loads(answer)
                log.seek(0)
                raise RuntimeError(f"{self.title} failed:\n{log.read().decode(errors='replace')[-4000:]}")

            yield ask
