import io
import json
import sys
from dataclasses import dataclass

import pytest

from tests.tiny_model import write_tiny_llama
from tokenglass.cli.main import main


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        """The JSON on each line that a successful command printed."""
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (value,) = self.lines
        return value

    def assert_failed(self, status, *words):
        assert (self.status, self.out) == (status, ""), self.err
        assert "Traceback" not in self.err
        assert "Unexpected" not in self.err
        for word in words:
            assert word in self.err.splitlines()[-1]


@pytest.fixture
def cli(capsys, monkeypatch, quick_load):
    """Run a command in this process."""
    monkeypatch.setattr("tokenglass.api.loading.load_model", quick_load)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, checkpoint):
    return write_tiny_llama(tmp_path_factory.mktemp("tiny"), checkpoint)
