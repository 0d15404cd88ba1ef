import pytest

import tokenglass
from tests.scripted_model import THINKING, write_scripted


@pytest.fixture(scope="module")
def thinker(checkpoint, tmp_path_factory):
    return write_scripted(tmp_path_factory.mktemp("thinker") / "model", checkpoint, "\nThe end<|im_end|>", THINKING)


@pytest.mark.parametrize(("think", "ending"), [(None, "<think>\n"), ("on", "<think>\n"), ("off", "assistant\n")])
def test_think_sets_the_templates_switch(cli, thinker, think, ending):
    flags = ("Hi", "--json", "--model", thinker, *(("--think", think) if think else ()))
    assert cli("template", *flags).json["text"].endswith(ending)
    assert cli("run", *flags).lines[0]["text"].endswith(ending)
    with tokenglass.load(thinker) as model:
        assert model.template("Hi", think=think).text.endswith(ending)
        assert model.generate("Hi", think=think and think == "on").prompt.text.endswith(ending)


def test_think_says_when_it_can_do_nothing(cli, tiny):
    result = cli("template", "Hi", "--think", "on", "--model", tiny)
    assert result.status == 0 and "no switch for thinking" in result.err
    cli("run", "Hi", "--raw", "--think", "on", "--model", tiny).assert_failed(2, "--think")
