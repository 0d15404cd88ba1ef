"""The published tokenizers, templates and configurations of Granite and SmolLM3, against transformers."""

import json
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from tests.peers.environments import run_in
from tokenglass.convert.architecture import describe
from tokenglass.files import read_json_object
from tokenglass.library import catalogue
from tokenglass.library.folder import TEXT_FILES
from tokenglass.text.messages import Message
from tokenglass.text.prompt import chat_prompt
from tokenglass.text.template import read_template
from tokenglass.text.tokenizer import Tokenizer

MODELS = ["granite4-350m", "granite3.3-2b", "smollm3-3b"]
TEXTS = [
    "The cat sat on the mat. I'LL say it's 1234567.89, or 3 × 10⁸!",
    "  two spaces\n\n\n\tdef f(x):\r\n        return x**2  \n",
    "naïve café, cafe\u0301, Привет, 你好世界, नमस्ते, مرحبا, 👩🏽‍🚀",
    "<think>\n\n</think> <tool_call>{}</tool_call> <|end_of_text|><|im_end|>",
    Path(__file__).read_text(encoding="utf-8"),
]
QUESTION = ("user", ' Is <b>"é" & 你好</b> a word in 2026?\n')
TURNS = [QUESTION, ("assistant", "No. "), ("user", "Why?"), ("assistant", "It is two."), ("user", "Thanks")]
CHATS = [[QUESTION], TURNS, [("system", "Answer in one sentence."), *TURNS], [("system", "/no_think"), *TURNS]]


@pytest.fixture(scope="module")
def folders():
    entries = [catalogue.find(name) for name in MODELS]
    return {
        entry.name: snapshot_download(entry.repository, revision=entry.revision, allow_patterns=list(TEXT_FILES))
        for entry in entries
    }


@pytest.fixture(scope="module")
def expected(folders, tmp_path_factory):
    asked = tmp_path_factory.mktemp("tokenizers") / "asked.json"
    chats = [[{"role": role, "content": text} for role, text in chat] for chat in CHATS]
    asked.write_text(json.dumps({"folders": folders, "texts": TEXTS, "chats": chats}), encoding="utf-8")
    return json.loads(run_in("transformers", Path(__file__).with_name("transformers_tokenizers.py"), asked))


@pytest.mark.parametrize("name", MODELS)
def test_texts_and_chats_get_the_ids_that_transformers_gives(folders, expected, name):
    tokenizer, template = Tokenizer(Path(folders[name])), read_template(Path(folders[name]))
    assert [tokenizer.encode_raw(text) for text in TEXTS] == expected[name]["texts"]
    prompts = [chat_prompt(tokenizer, template, [Message(*message) for message in chat]) for chat in CHATS]
    assert [[prompt.text, list(prompt.ids)] for prompt in prompts] == expected[name]["prompts"]


@pytest.mark.parametrize("name", MODELS)
def test_the_catalogue_agrees_with_the_published_files(folders, name):
    entry, model = catalogue.find(name), describe(read_json_object(Path(folders[name], "config.json")))
    assert (entry.parameters, entry.context, entry.vocabulary) == (model.parameters, model.positions, model.vocabulary)
    assert entry.cache_bytes_per_token == model.cache_bytes_per_token
    generation = read_json_object(Path(folders[name], "generation_config.json"))
    assert entry.sampling == {key: generation[key] for key in ("temperature", "top_p", "top_k") if key in generation}
