"""What a later prompt holds of an earlier reply."""

from dataclasses import replace
from datetime import datetime

import pytest

from tests.replies import answer, ask
from tests.scripted_model import THINKING, write_scripted
from tokenglass.chat import plans
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported
from tokenglass.text.template import ChatTemplate


@pytest.fixture
def thinker(checkpoint, tmp_path):
    source = resolve(str(write_scripted(tmp_path / "m", checkpoint, "\nI see</think> the end<|im_end|>", THINKING)))
    store.install(source, "fp32", unreported)
    return load_model(ModelChoice(source, "fp32"), unreported)


@pytest.mark.parametrize(
    ("content", "kept"),
    [("m.content", "<think>\nI see</think> the end"), ("m.content.split('</think>')[-1]", " the end")],
)
def test_the_template_decides_whether_reasoning_stays(thinker, content, kept):
    model = replace(thinker, template=ChatTemplate(THINKING.replace("m.content", content), {}))
    chat, question = ask("Hi")
    assert answer(model, chat, question, tokens=30).text == "I see</think> the end"
    assert f"assistant\n{kept}<|im_end|>" in plans.send(chat, "Why?").prepare(model).prompt.text


def test_the_same_seed_gets_the_date_that_its_first_reply_had(thinker):
    model = replace(thinker, template=ChatTemplate("{{ strftime_now('%Y') }} " + THINKING, {}))
    chat, question = ask("Hi")
    node = answer(model, chat, question, seed=10**7)
    node.created = datetime(2020, 6, 1).timestamp()
    assert plans.regenerate(chat, node, same_seed=True).prepare(model).prompt.text.startswith("2020 ")
    assert plans.regenerate(chat, node).prepare(model).prompt.text.startswith(f"{datetime.now().year} ")
