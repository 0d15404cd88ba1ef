"""Another program overwrites a loaded model's weights."""

import os
import sys

import pytest

from tokenglass.engine.weights_files import WeightsFiles
from tokenglass.errors import DamagedModelError


@pytest.fixture
def files(tmp_path):
    for name in ("model.onnx", "model.onnx.data", "weights.pb"):
        (tmp_path / name).write_bytes(b"weights")
    return WeightsFiles(tmp_path / "model.onnx", [tmp_path / "weights.pb"])


@pytest.mark.parametrize("name", ["model.onnx.data", "weights.pb"])
def test_a_file_that_was_overwritten_is_refused(files, tmp_path, name):
    (tmp_path / name).write_bytes(b"other")
    with pytest.raises(DamagedModelError, match=f"{name} was overwritten"), files.reading():
        pytest.fail("It was read.")


def test_a_file_that_was_renamed_over_or_deleted_is_still_good(files, tmp_path):
    (tmp_path / "new").write_bytes(b"other")
    (tmp_path / "new").replace(tmp_path / "model.onnx.data")
    (tmp_path / "weights.pb").unlink()
    read = False
    with (tmp_path / "model.onnx.data").open("ab"), files.reading():
        read = True
    assert read


if sys.platform == "linux":  # No other system can make a writer wait.

    def test_a_file_cannot_be_cut_short_in_the_middle_of_a_pass(files, tmp_path):
        data = tmp_path / "model.onnx.data"
        with files.reading(), pytest.raises(BlockingIOError):
            os.open(data, os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK)
        assert data.read_bytes() == b"weights"
        with data.open("r+b"), pytest.raises(DamagedModelError, match="overwritten"), files.reading():
            pytest.fail("It was read while a writer had it open.")
