"""Getting onto the native operators, and falling back to the stock graph."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from tokenglass.engine.decoder import Decoder
from tokenglass.engine.graphs.native import open_native
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.kernels.choice import KernelsUnavailableError
from tokenglass.engine.kernels.library import TRIAL_DIGEST, Library, installed_library
from tokenglass.engine.opening import open_decoder
from tokenglass.errors import InputError, TokenglassError

LAUNCH = """
import pathlib, sys, psutil
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.opening import open_decoder
decoder = open_decoder(pathlib.Path(sys.argv[1]), 64, "cpu", 1, kernels=sys.argv[2])
decoder.prefill([1, 2], Interrupt())
print(decoder.kernels.name, "onnx" in sys.modules, psutil.Process().memory_info().rss)
"""


@pytest.fixture
def graph(tmp_path, pytestconfig):
    return shutil.copytree(pytestconfig.rootpath / "tests/data/model-v1", tmp_path / "model of Zoë 李") / "model.onnx"


def opened(graph, **options):
    decoder = open_decoder(graph, 64, "cpu", 1, **options)
    return decoder.kernels, decoder.prefill([5, 6, 7], Interrupt())


def assert_falls_back(graph, reason, **options):
    kernels, logits = opened(graph, **options)
    assert (kernels.name, kernels.split_independent) == ("stock", False)
    assert reason in kernels.reason
    assert np.array_equal(logits, opened(graph, kernels="stock")[1])


def edit(graph, change):
    model = onnx.load(graph, load_external_data=False)
    change(model.graph)
    graph.write_bytes(model.SerializeToString())


def test_the_library_loads_from_a_path_that_is_not_ascii(graph):
    copy = graph.with_name(installed_library().path.name)
    shutil.copy(installed_library().path, copy)
    kernels, logits = opened(graph, library=lambda: Library(copy))
    assert kernels.name == "native-1"
    assert np.array_equal(logits, opened(graph)[1])


def test_the_stock_graph_runs_if_the_library_is_missing_or_damaged_or_fails_its_check(graph, tmp_path):
    library = tmp_path / "operators"
    assert_falls_back(graph, "not compiled", library=lambda: Library(library))
    library.write_text("This is no library.")
    assert_falls_back(graph, "could not be loaded", library=lambda: Library(library))
    assert_falls_back(graph, "self-check", library=lambda: Library(installed_library().path, TRIAL_DIGEST + 1))


def test_the_stock_graph_runs_if_a_product_is_not_the_converters(graph):
    def negate_the_mixer(graph):
        mixer = next(tensor for tensor in graph.initializer if tensor.name == "mixer.64")
        mixer.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(mixer), mixer.name))

    edit(graph, negate_the_mixer)
    assert_falls_back(graph, "MatMulIntegerToFloat")


def test_the_rewrite_needs_no_names(graph):
    expected = opened(graph)[1]

    def rename(graph):
        kept, names = {"", *(value.name for value in (*graph.input, *graph.output))}, {}

        def renamed(name):
            return name if name in kept else names.setdefault(name, f"v{len(names)}")

        for tensor in graph.initializer:
            tensor.name = renamed(tensor.name)
        for node in graph.node:
            node.name, node.input[:], node.output[:] = "", [*map(renamed, node.input)], [*map(renamed, node.output)]

    edit(graph, rename)
    kernels, logits = opened(graph)
    assert kernels.name == "native-1"
    assert np.array_equal(logits, expected)


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data"])
def test_a_file_that_is_cut_short_is_an_error(graph, name):
    file = graph.with_name(name)
    file.write_bytes(file.read_bytes()[:-3000])
    with pytest.raises(TokenglassError, match="could not load"):
        opened(graph)


def test_a_graph_with_any_number_changed_runs_or_is_an_error(graph):
    random, sound, outcomes = np.random.default_rng(0), graph.read_bytes(), set()

    def damage(graph):
        numbers = [(attribute, "i") for node in graph.node for attribute in node.attribute if attribute.i]
        numbers += [(dim, "dim_value") for value in graph.input for dim in value.type.tensor_type.shape.dim]
        numbers += [(entry, "value") for tensor in graph.initializer for entry in tensor.external_data[1:2]]
        numbers += [(tensor.dims, 0) for tensor in graph.initializer if tensor.dims]
        (owner, field), number = numbers[random.integers(len(numbers))], int(random.choice([-1, 0, 3, 16, 2**20]))
        if field == 0:
            owner[0] = number
        else:
            setattr(owner, field, str(number) if field == "value" else number)

    for _ in range(80):
        graph.write_bytes(sound)
        edit(graph, damage)
        try:
            Decoder(open_native(graph, 64, 1, installed_library())).prefill([5, 6, 7], Interrupt())
            outcomes.add("ran")
        except (KernelsUnavailableError, TokenglassError) as error:
            outcomes.add(type(error))
    assert outcomes == {"ran", KernelsUnavailableError, TokenglassError}


def test_kernels_that_this_version_lacks_are_refused_by_name(graph):
    with pytest.raises(InputError, match="native-9"):
        opened(graph, kernels="native-9")


def test_a_damaged_plan_or_a_data_folder_that_cannot_be_written_changes_nothing(graph, home):
    expected = opened(graph)[1]
    (plan,) = (home / "kernels").iterdir()
    sound = plan.read_bytes()
    for damaged in (b"", sound[:500], sound[:-1] + b"x"):
        plan.write_bytes(damaged)
        assert np.array_equal(opened(graph)[1], expected)
        assert plan.read_bytes() == sound
    shutil.rmtree(home)
    home.write_text("in the way")
    assert np.array_equal(opened(graph)[1], expected)


def test_a_later_launch_imports_no_onnx_and_takes_no_more_memory_than_the_stock_graph(int8_folder, home):
    def launch(kernels):
        command = [sys.executable, "-c", LAUNCH, int8_folder / "model.onnx", kernels]
        name, imported, memory = subprocess.check_output(command, text=True).split()
        return name, imported, int(memory)

    opened(int8_folder / "model.onnx")
    assert sum(file.stat().st_size for file in (home / "kernels").iterdir()) < 2**18
    (name, imported, memory), (_, _, stock_memory) = launch("auto"), launch("stock")
    assert (name, imported) == ("native-1", "False")
    assert memory <= stock_memory
