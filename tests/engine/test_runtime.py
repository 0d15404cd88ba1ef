import os
import subprocess
import sys

import pytest

from tokenglass.engine.runtime import check_device, open_session
from tokenglass.errors import InputError, TokenglassError

# A stand-in, so that the real client can never start, even if the switch were set too late.
STAND_IN = """
import os
print("imported with", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events():
    print("events disabled")
"""


def test_telemetry_is_switched_off_before_onnx_runtime_is_imported(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(STAND_IN, encoding="utf-8")
    program = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import tokenglass.engine.decoder"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert result.stdout.splitlines() == ["imported with 1", "events disabled"], result.stderr


@pytest.mark.parametrize("name", ["", "gpu", "cpu:1", "cuda:", "cuda:-1", "webgpu:x", "CUDA", "cuda\n"])
def test_a_misspelt_device_is_bad_input(name):
    with pytest.raises(InputError, match="tokenglass devices"):
        check_device(name)


def test_the_environment_sets_the_threads_unless_the_caller_does(int8_folder, monkeypatch):
    def threads(**options):
        return open_session(int8_folder / "model.onnx", **options).get_session_options().intra_op_num_threads

    monkeypatch.setenv("TOKENGLASS_THREADS", "3")
    assert (threads(), threads(threads=1)) == (3, 1)
    monkeypatch.setenv("TOKENGLASS_THREADS", "many")
    with pytest.raises(InputError, match="TOKENGLASS_THREADS"):
        threads()


def test_a_graph_that_cannot_be_loaded_is_named(tmp_path):
    (tmp_path / "broken.onnx").write_bytes(b"not a graph")
    with pytest.raises(TokenglassError, match=r"broken\.onnx"):
        open_session(tmp_path / "broken.onnx")
