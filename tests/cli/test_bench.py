import time

import pytest

from tests.tiny_model import write_tiny_llama


@pytest.fixture
def model(tmp_path, checkpoint):
    return write_tiny_llama(tmp_path / "tiny", checkpoint)


def test_bench_gives_speeds_that_account_for_no_more_time_than_it_took(cli, model):
    began = time.perf_counter()
    figures = cli("bench", "--model", model, "--threads", 1, "--context", 64, "--json").json
    seconds = time.perf_counter() - began
    assert (figures["precision"], figures["device"], figures["prompt_tokens"]) == ("int8", "cpu", 47)
    for name in ("prompt_tokens_per_second", "tokens_per_second", "tokens_per_second_after_prompt"):
        assert 16 / seconds < figures[name]["min"] <= figures[name]["median"] <= figures[name]["max"]
    assert figures["cache_bytes_per_token"] == 2 * 2 * 16 * 2  # Layers, keys and values, head size, bytes.
    assert (figures["kernels"]["name"], figures["kernels"]["reason"]) == ("native-1", "")
    assert figures["memory_bytes"] > 2**20


def test_bench_says_why_an_fp32_model_runs_on_the_stock_kernels(cli, model):
    figures = cli("bench", "--model", model, "--precision", "fp32", "--threads", 1, "--context", 16, "--json").json
    assert figures["kernels"]["name"] == "stock"
    assert "8-bit and 4-bit" in figures["kernels"]["reason"]
    assert figures["cache_bytes_per_token"] == 2 * 2 * 16 * 4


def test_devices_names_the_kernels_of_the_cpu(cli):
    kernels = cli("devices", "--json").json[0]["kernels"]
    assert kernels["instruction_set"] in ("AVX2", "AVX-512", "AVX-512 VNNI", "NEON")
    assert f"native-1 ({kernels['instruction_set']})" in cli("devices").out


def test_bench_prints_a_table_even_in_the_smallest_context(cli, model):
    result = cli("bench", "--model", model, "--precision", "int4", "--threads", 1, "--context", 16)
    assert result.status == 0, result.err
    assert "4-bit, CPU" in result.out
    assert "Reading 11 tokens" in result.out
    assert result.out.count("tokens/s") == 3
