"""`models list` and `models pull`."""

import os
import shlex
from pathlib import Path

from tests.mock_hub import MockHub


def test_the_catalogue_is_listed_with_sizes_and_licences(cli, home):
    rows = cli("models", "list", "--json").json
    assert [row["name"] for row in rows] == ["smollm2-135m", "smollm2-360m", "smollm2-1.7b"]
    assert [row["name"] for row in rows if row["default"]] == ["smollm2-360m"]
    assert "smollm2-360m (default) 692 MiB Apache-2.0 no" in " ".join(cli("models", "list").out.split())
    assert not home.exists()


def test_a_pulled_model_is_listed(cli, tiny, home):
    with MockHub(tiny):
        result = cli("models", "pull", "smollm2-135m", "--precision", "fp32", "--json")
    assert "Apache-2.0" in result.err
    assert Path(result.json["folder"]).is_relative_to(home)
    copies = {row["name"]: row["installed"] for row in cli("--json", "models", "list").json}
    assert copies.pop("smollm2-135m") == [{key: result.json[key] for key in ("precision", "folder", "bytes")}]
    assert not any(copies.values())


def test_a_failed_pull_exits_with_1_and_an_unknown_model_with_2(cli, tiny):
    with MockHub(tiny, status=500) as hub:
        cli("models", "pull", "someone/tiny").assert_failed(1, "500")
        hub.status, hub.error_code = 401, "RepoNotFound"
        cli("models", "pull", "someone/tiny").assert_failed(2, "someone/tiny")


def test_a_damaged_model_is_repaired_by_the_command_that_the_error_gives(cli, tiny):
    run = ("run", "Hi", "--max-tokens", 1, "--model", "someone/tiny")
    with MockHub(tiny):
        folder = Path(cli("models", "pull", "someone/tiny", "--json").json["folder"])
        os.truncate(folder / "model.onnx", 10)
        result = cli(*run)
        result.assert_failed(1, "damaged", "model.onnx")
        assert cli(*shlex.split(result.err.partition("run: tokenglass ")[2])).status == 0
        assert cli(*run).status == 0
