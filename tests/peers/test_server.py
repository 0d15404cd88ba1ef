"""`tokenglass serve` on the real Granite, with OpenAI's own client in strict mode and with the `llm` command."""

import json
import math
import os
import subprocess
import sys

import jinja2
import jsonschema
import numpy as np
import openai
import pydantic
import pytest

from tests.local_server import WEATHER, client_of, user
from tests.peers.environments import environment

pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # The client, of /v1/completions.

SKY = "Why is the sky blue?"
TIME = {"type": "function", "function": {"name": "get_time", "description": "Get the current time."}}


@pytest.fixture(scope="module")
def tokenglass(granite_folder, tmp_path_factory):
    """Starts a command."""
    variables = os.environ | {"TOKENGLASS_HOME": str(tmp_path_factory.mktemp("home"))}

    def start(*arguments):
        command = [sys.executable, "-m", "tokenglass", *map(str, arguments), "--model", granite_folder, "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=variables)

    return start


@pytest.fixture(scope="module")
def url(tokenglass):
    with tokenglass("serve", "--port", 0) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def client(url):
    with client_of(url) as client:
        yield client


@pytest.fixture(scope="module")
def model(client):
    first, embedding = client.models.list()
    assert embedding.id == "all-minilm-l6-v2" and client.models.retrieve(embedding.id) == embedding
    return first.id


@pytest.fixture
def chat(client, model):
    def ask(messages, **options):
        messages = user(messages) if isinstance(messages, str) else messages
        return client.chat.completions.create(model=model, messages=messages, **{"temperature": 0} | options)

    return ask


def printed(process):
    with process:
        return [json.loads(line) for line in process.stdout]


def test_a_reply_and_its_log_probabilities_equal_the_command_lines(chat, tokenglass):
    flags = ("--temperature", 0.9, "--top-p", 0.95, "--seed", 7, "--max-tokens", 20, "--top", 12)
    prompt, *tokens, done = printed(tokenglass("run", SKY, *flags))
    options = {"temperature": 0.9, "top_p": 0.95, "seed": 7, "logprobs": True, "top_logprobs": 12}
    whole = chat(SKY, max_tokens=20, **options)
    [choice] = whole.choices
    assert (choice.message.content, choice.finish_reason) == (done["text"], "length")
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (len(prompt["ids"]), 20)
    for entry, token in zip(choice.logprobs.content, tokens, strict=True):
        assert (entry.token, bytes(entry.bytes).decode()) == (token["text"], token["text"])
        assert entry.logprob == math.log(token["p_model"])
        assert [top.logprob for top in entry.top_logprobs] == [math.log(top["p_model"]) for top in token["top"]]

    *chunks, last = chat(SKY, max_completion_tokens=20, stream=True, stream_options={"include_usage": True}, **options)
    parts = [chunk.choices[0] for chunk in chunks]
    assert parts[0].delta.role == "assistant" and "".join(part.delta.content or "" for part in parts) == done["text"]
    assert [entry for part in parts for entry in part.logprobs.content] == choice.logprobs.content
    assert [part.finish_reason for part in parts] == [None] * (len(parts) - 1) + ["length"]
    assert not last.choices and last.usage.total_tokens == whole.usage.total_tokens


def test_several_choices_stop_strings_bias_and_penalties(chat):
    options = {"temperature": 1.2, "max_tokens": 8}
    several = chat("Invent a name.", n=3, seed=5, **options)
    texts = [choice.message.content for choice in several.choices]
    assert [choice.index for choice in several.choices] == [0, 1, 2] and len(set(texts)) > 1
    assert texts[2] == chat("Invent a name.", seed=7, **options).choices[0].message.content

    free = chat(SKY, max_tokens=16).choices[0].message.content
    [stopped] = chat(SKY, max_tokens=16, stop=["never", free[21:30]]).choices
    assert (stopped.message.content, stopped.finish_reason) == (free[: free.index(free[21:30])], "stop")

    # "!" is token 0. Its bias makes it certain, and its log-probability stays the model's own.
    [biased] = chat(SKY, max_tokens=3, logit_bias={"0": 100}, logprobs=True).choices
    assert biased.message.content == "!!!" and biased.logprobs.content[0].logprob < -5

    def repeats(**penalty):
        return chat("Write the word ha 40 times.", max_tokens=24, **penalty).choices[0].message.content.count("ha")

    assert repeats(frequency_penalty=2, presence_penalty=2) < repeats()


def test_a_resent_conversation_reuses_the_cache(chat):
    first = chat(messages := user("Name one colour."), max_tokens=10)
    second = chat([*messages, first.choices[0].message, *user("And another?")], max_tokens=2)
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1


def test_completions_echo_the_prompts_log_probabilities(client, url, model, tokenglass):
    text = "The capital of France is Paris, naturellement été, and"
    [scored] = printed(tokenglass("inspect", "score", text))
    plain = client.completions.create(model=model, prompt=["1, 2, 3,", "a, b, c,"], temperature=0, logprobs=1, n=2)
    assert [choice.text[:3] for choice in plain.choices] == [" 4,", " 4,", " d,", " d,"]
    assert plain.usage.completion_tokens == 4 * 16
    # The client's types lack two nulls that OpenAI's own server sends: a first token's odds, and a chunk's reason.
    with client_of(url, strict=False) as lenient:
        chunks = lenient.completions.create(model=model, prompt="1, 2, 3,", temperature=0, stream=True, echo=True)
        assert "".join(chunk.choices[0].text for chunk in chunks) == "1, 2, 3," + plain.choices[0].text
        for prompt, more in ((text, 0), (scored["ids"], 2)):
            [choice] = lenient.completions.create(
                model=model, prompt=prompt, echo=True, logprobs=2, max_tokens=more, seed=1
            ).choices
            scores, count = choice.logprobs, len(scored["ids"])
            assert choice.text.startswith(text) and "".join(scores.tokens) == choice.text
            assert len(scores.tokens) == count + more
            assert all(choice.text.startswith(*pair) for pair in zip(scores.tokens, scores.text_offset, strict=True))
            expected = list(map(math.log, scored["p_model"][1:]))
            assert scores.token_logprobs[0] is None and scores.token_logprobs[1:count] == pytest.approx(
                expected, abs=1e-6
            )


def test_embeddings(client, url):
    texts = ["A cat sits on the mat.", "A kitten rests on a rug.", "Interest rates rose in March."]
    with client_of(url, strict=False) as lenient:  # It asks for base64, which its own types do not allow.
        packed = lenient.embeddings.create(model="all-MiniLM-L6-v2", input=texts)
    cat, kitten, rates = np.array([one.embedding for one in packed.data])
    assert cat.shape == (384,) and cat @ cat == pytest.approx(1, abs=1e-5) and cat @ kitten > 0.5 > 0.2 > cat @ rates
    plain = client.embeddings.create(model="all-minilm-l6-v2", input=texts[0], encoding_format="float")
    assert plain.data[0].embedding == cat.tolist() and plain.usage.prompt_tokens == 9
    with pytest.raises(openai.BadRequestError, match="302 tokens") as refusal:
        client.embeddings.create(model="all-minilm-l6-v2", input="word " * 300)
    assert refusal.value.code == "context_length_exceeded"


def test_a_tool_round_trip(chat, client, model, granite_folder):
    messages, tools = user("What is the weather in Oslo?"), [TIME, WEATHER]
    first = chat(messages, tools=tools)
    [choice] = first.choices
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.function.name) == ("tool_calls", None, "get_weather")
    jsonschema.validate(arguments := json.loads(call.function.arguments), WEATHER["function"]["parameters"])
    assert arguments["city"] == "Oslo"

    with client.chat.completions.stream(model=model, messages=messages, tools=[TIME, WEATHER], temperature=0) as stream:
        [streamed] = stream.get_final_completion().choices
    assert streamed.finish_reason == "tool_calls"
    assert [(one.index, one.function.arguments) for one in streamed.message.tool_calls] == [
        (0, call.function.arguments)
    ]

    messages += [choice.message.model_dump(), {"role": "tool", "tool_call_id": call.id, "content": '{"celsius": 17}'}]
    second = chat(messages, tools=tools, max_tokens=40)
    assert "17" in second.choices[0].message.content and not second.choices[0].message.tool_calls
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1
    # The prompt is the one that the template makes by itself from the structured calls.
    templates = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    templates.filters["tojson"] = json.dumps
    template = templates.from_string((granite_folder / "chat_template.jinja").read_text(encoding="utf-8"))
    prompt = template.render(messages=messages, tools=tools, add_generation_prompt=True)
    usage = client.completions.create(model=model, prompt=prompt, max_tokens=1).usage
    assert usage.prompt_tokens == second.usage.prompt_tokens == usage.prompt_tokens_details.cached_tokens + 1


def test_tool_choice_is_enforced(chat):
    def called(text, **options):
        [choice] = chat(text, tools=[TIME, WEATHER], max_tokens=80, **options).choices
        return [call.function.name for call in choice.message.tool_calls or []]

    both, time = "What is the weather in Oslo and in Rome?", {"type": "function", "function": {"name": "get_time"}}
    assert called("Say hello.", tool_choice="required")
    assert called(both) == ["get_weather"] * 2
    assert called(both, parallel_tool_calls=False) == ["get_weather"]
    assert called(both, tool_choice=time) == ["get_time"]
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [time]}}
    assert set(called(both, tool_choice=allowed)) == {"get_time"}
    assert not chat(both, tools=[WEATHER], tool_choice="none", max_tokens=8).choices[0].message.tool_calls


class City(pydantic.BaseModel):
    name: str
    is_capital: bool


def test_json_mode_and_the_clients_own_parsing(chat, client, model):
    [choice] = chat("Give the capital of France as JSON.", response_format={"type": "json_object"}).choices
    assert "Paris" in str(json.loads(choice.message.content).values())
    messages = user("Describe Paris as JSON.")
    parsed = client.chat.completions.parse(model=model, messages=messages, response_format=City, temperature=0)
    assert parsed.choices[0].message.parsed.name == "Paris"


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


SCHEMAS = [
    closed(name={"type": "string", "maxLength": 12}, age={"type": "integer", "minimum": 18, "maximum": 65}),
    closed(mood={"enum": ["glad", "såd", "静か", 'a "quote"', None, 3]}),
    {"type": "array", "items": {"type": "number", "exclusiveMinimum": 0, "maximum": 1}, "minItems": 2, "maxItems": 3},
    closed(code={"type": "string", "pattern": "^[A-Z]{2}-[0-9]{3}$"}, day={"type": "string", "format": "date"}),
    {"anyOf": [closed(yes={"const": True}), closed(why={"type": ["string", "null"], "minLength": 3, "maxLength": 9})]},
    closed(tree={"$ref": "#/$defs/tree"}) | {"$defs": {"tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}},
    {"type": "array", "prefixItems": [{"type": "boolean"}, {"type": "integer", "multipleOf": 5}], "items": False},
    {"type": "object", "additionalProperties": {"type": "boolean"}, "maxProperties": 1},
    {"allOf": [{"type": "integer", "minimum": -5}, {"maximum": 5}]},
    closed(story={"type": "string"}),
]


def test_a_hundred_hot_replies_fit_their_schemas_or_say_that_they_were_cut(chat):
    reasons = []
    for number, schema in enumerate(SCHEMAS):
        wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        reply = chat("Answer in JSON.", response_format=wanted, temperature=1.5, n=10, seed=10 * number, max_tokens=32)
        for choice in reply.choices:
            reasons.append(choice.finish_reason)
            if choice.finish_reason == "stop":
                jsonschema.validate(
                    json.loads(choice.message.content), schema, format_checker=jsonschema.FormatChecker()
                )
    print({reason: reasons.count(reason) for reason in set(reasons)})
    assert len(reasons) == 100 and set(reasons) <= {"stop", "length"} and reasons.count("stop") >= 60


def test_the_llm_command(url, model, chat, tmp_path):
    entry = {"model_id": "local", "model_name": model, "api_base": url, "supports_tools": True, "supports_schema": True}
    (tmp_path / "extra-openai-models.yaml").write_text(json.dumps([entry]))
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"LLM_USER_PATH": str(tmp_path), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    def llm(*arguments):
        command = [environment("llm"), "-m", "llm", "-m", "local", "-o", "temperature", "0", *arguments]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", env=variables, stdin=subprocess.DEVNULL)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    expected = chat(SKY, max_tokens=12).choices[0].message.content.strip()
    assert llm(SKY, "-o", "max_tokens", "12") == expected == llm(SKY, "-o", "max_tokens", "12", "--no-stream")
    assert llm("Name the capital of Norway.", "-o", "stop", ".", "-o", "seed", "1").endswith("Oslo")
    assert "Stockholm" in llm("And of Sweden?", "--continue", "-o", "max_tokens", "20")
    assert json.loads(llm("Invent a dog.", "--schema", "name, age int")).keys() >= {"name", "age"}
    tool = 'def get_temperature(city: str):\n "Get the temperature in a city."\n return f"{len(city) * 11} degrees"'
    assert "44" in llm("What is the temperature in Oslo?", "--functions", tool)
