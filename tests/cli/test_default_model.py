import pytest

from tokenglass.cli.inputs import chosen_model, window_model
from tokenglass.cli.parser import parse
from tokenglass.storage.preferences import Preferences, save_preferences

OLD, NEW = "smollm2-360m", "granite4-350m"


@pytest.mark.parametrize(
    ("installed", "last", "command", "window"),
    [
        ([], None, OLD, NEW),
        ([f"{OLD}.int4"], None, OLD, OLD),
        ([f"{NEW}.int8"], None, NEW, NEW),
        ([f"{OLD}.int8", f"{NEW}.int8"], None, OLD, OLD),
        ([f"{OLD}.int8", f"{NEW}.int8"], NEW, OLD, NEW),
        ([f"{NEW}.int8"], OLD, NEW, NEW),
        ([], OLD, OLD, OLD),
        (["smollm2-135m.int8"], "smollm2-135m", OLD, "smollm2-135m"),
    ],
)
def test_no_script_changes_its_model_and_a_newcomer_gets_the_recommended_one(home, installed, last, command, window):
    for name in installed:
        (home / "models" / name).mkdir(parents=True)
    save_preferences(Preferences(model=last))
    assert chosen_model(parse(["run", "Hi"])).source.name == command
    assert window_model(parse([])).source.name == window
    assert window_model(parse(["--model", "gpt2"])).source.name == "gpt2"
