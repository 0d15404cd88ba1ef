"""Turns a request's body into the replies that it asks for. All that needs no model is checked here."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta, Struct

from tokenglass.chat import plans
from tokenglass.chat.conversation import Conversation
from tokenglass.chat.plans import Plan
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.constraints import Constraints
from tokenglass.engine.sampler import MAX_SEED, Sampling
from tokenglass.errors import InputError
from tokenglass.server.messages import read_messages, with_format, with_tools
from tokenglass.server.parameters import MAX_CHOICES, Chat, Completion, Generation, read
from tokenglass.server.refusals import Refusal, unsupported
from tokenglass.text.messages import check_length
from tokenglass.text.tokenizer import well_formed
from tokenglass.validation import convert

_COMPLETION_LENGTH = 16  # The specification's default.

_Tokens = Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)]
_Prompt = Annotated[Annotated[str, Meta(min_length=1)] | _Tokens, Meta(description="some text or token IDs")]


class _TemplateVariables(Struct):
    enable_thinking: bool | None = None


@dataclass(frozen=True)
class Order:
    """What a request asks for: `given.n` replies by each of `plans`, which share one conversation.

    `listed` is how many candidates come with each token's log-probability, or None if those are not wanted. With `echo`
    each reply starts with its prompt, and with `echo_only` that is all.
    """

    given: Generation
    plans: list[Plan]
    listed: int | None
    echo: bool = False
    echo_only: bool = False

    @property
    def is_chat(self) -> bool:
        return isinstance(self.given, Chat)

    @property
    def conversation(self) -> Conversation:
        return self.plans[0].conversation


def chat_order(body: dict[str, Any]) -> Order:
    chat = read(body, Chat)
    if chat.top_logprobs and not chat.logprobs:
        raise Refusal("top_logprobs needs logprobs to be true.", "top_logprobs")
    if chat.reasoning_effort not in (None, "none"):
        raise unsupported("reasoning_effort", 'A local model thinks or does not: give "none", or leave it out.')
    think = read(chat.chat_template_kwargs, _TemplateVariables, "chat_template_kwargs").enable_thinking
    settings = _settings(chat, _length(chat, chat.max_tokens))
    settings = replace(
        settings, think=False if chat.reasoning_effort else think, constraints=with_tools(settings.constraints, chat)
    )
    plan = plans.respond(read_messages(chat.messages), settings, settings.reply_options(), raw=False, whole=True)
    return Order(chat, _with_own_sampling([plan]), chat.top_logprobs if chat.logprobs else None)


def completion_order(body: dict[str, Any]) -> Order:
    given = read(body, Completion)
    if given.best_of not in (None, given.n):
        raise unsupported("best_of", "Ask for n replies with logprobs, and choose among them.")
    several = isinstance(given.prompt, list) and any(isinstance(one, str | list) for one in given.prompt[:1])
    if several and len(given.prompt) * given.n > MAX_CHOICES:
        raise Refusal(f"The prompts times n may be {MAX_CHOICES} at most.", "prompt")
    prompts = convert(given.prompt, list[_Prompt], "prompt") if several else [convert(given.prompt, _Prompt, "prompt")]
    check_length(sum(map(len, prompts)), "prompt")
    length = _length(given, given.max_tokens)
    conversation = Conversation(_settings(given, length or _COMPLETION_LENGTH), raw=True)
    ordered = _with_own_sampling([plans.complete(conversation, prompt) for prompt in prompts])
    return Order(given, ordered, given.logprobs, given.echo, echo_only=length == 0)


def _with_own_sampling(ordered: list[Plan]) -> list[Plan]:
    """The window can open a request that is still waiting, and its sliders then change the conversation's settings."""
    return [replace(plan, sampling=plan.conversation.settings.sampling) for plan in ordered]


def _length(given: Generation, max_tokens: int | None) -> int | None:
    if len({given.max_completion_tokens, max_tokens} - {None}) > 1:
        raise Refusal("max_tokens and max_completion_tokens differ. Give one of them.", "max_tokens")
    return given.max_completion_tokens or max_tokens


def _settings(given: Generation, length: int | None) -> ChatSettings:
    if not all(token.isascii() and token.isdecimal() and len(token) < 10 for token in given.logit_bias):
        raise Refusal('The keys of logit_bias must be token IDs, such as "1234".', "logit_bias")
    try:
        constraints = Constraints(
            stop=tuple(map(well_formed, filter(None, [given.stop] if isinstance(given.stop, str) else given.stop))),
            logit_bias=tuple((int(token), bias) for token, bias in given.logit_bias.items()),
            presence_penalty=given.presence_penalty,
            frequency_penalty=given.frequency_penalty,
        )
    except InputError as error:
        raise Refusal(str(error), "stop") from error
    return ChatSettings(
        sampling=Sampling(given.temperature, given.top_p, given.top_k, given.min_p, given.repeat_penalty),
        seed=None if given.seed is None else given.seed & MAX_SEED,
        max_tokens=length,
        constraints=with_format(constraints, given.response_format),
    )
