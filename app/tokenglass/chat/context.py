"""Fits a conversation into the model's context."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from tokenglass.chat.conversation import Node
from tokenglass.chat.documents import Allowance, attached, messages_of, with_whole
from tokenglass.chat.settings import ChatSettings
from tokenglass.errors import ArgumentError, InputError
from tokenglass.model.loaded import Model
from tokenglass.text.messages import Message
from tokenglass.text.prompt import Prompt, chat_prompt, raw_prompt
from tokenglass.text.reading import Reading
from tokenglass.text.template import ChatTemplate, Variables

# Turns leave while this much room is left (or a quarter of a small context), so that the reply is not cut short.
_REPLY_ROOM = 512
_FIRST_TRY = 32  # Turns


class NoTemplateError(ArgumentError):
    """A chat was asked of a model that can only continue text."""

    def __init__(self) -> None:
        message = "This model has no chat template, so it can only continue raw text. Use a raw completion ({})."
        super().__init__(message, "raw=True")


class ContextExceeded(InputError):
    """A prompt does not fit into the context."""


def allowance(model: Model, settings: ChatSettings) -> Allowance:
    return Allowance(model.tokenizer, model.decoder.context, settings.read_whole)


def fit_conversation(
    model: Model,
    nodes: Sequence[Node],
    settings: ChatSettings,
    *,
    raw: bool,
    now: datetime | None = None,
    reading: Reading | None = None,
    whole: bool = False,
) -> Prompt:
    """The prompt for a reply to the last of `nodes`, which are one branch. A template may print the date `now`.

    Of long documents it holds what `reading` has. Raw text has no question to search by, so it holds them whole.
    If the conversation is wanted `whole`, no turn leaves to make it fit.
    """
    if raw:
        prompt = fit_raw(model, "".join(node.content for node in nodes))
        return replace(prompt, reading=with_whole(Reading(), nodes, ()))
    dropped = _dropped_before(model, nodes, has_system=bool(settings.system.strip()))
    long, reading = allowance(model, settings).long(attached(nodes)), reading or Reading()
    messages = [Message("system", settings.system)] if settings.system.strip() else []
    messages += messages_of(nodes, long, reading)
    variables = Variables(settings.think, now or datetime.now(), settings.constraints.tools)
    prompt = fit_chat(model, messages, dropped, variables, whole=whole)
    history = nodes[1:] if nodes and messages[0].role == nodes[0].role == "system" else nodes
    return replace(prompt, reading=with_whole(reading, history[prompt.dropped :], long))


def _dropped_before(model: Model, nodes: Sequence[Node], *, has_system: bool) -> int:
    """How many of `nodes` had left the last reply's prompt. Some of those that it counted may be deleted by now."""
    index, earlier = next(((i, nodes[i].reply) for i in reversed(range(len(nodes))) if nodes[i].reply), (0, None))
    if not (earlier and earlier.model == model.info and earlier.prompt.dropped):
        return 0
    origins = (segment.origin for segment in earlier.prompt.segments if segment.origin != "control")
    held = sum(origin in ("message", "reply") for origin, _ in groupby(origins)) - has_system
    return max(min(earlier.prompt.dropped, index - held), 0)


def fit_chat(
    model: Model,
    messages: Sequence[Message],
    dropped: int = 0,
    variables: Variables | None = None,
    *,
    whole: bool = False,
) -> Prompt:
    """The prompt for the next reply. The system message always stays, as does the last turn.

    When the chat is too long its oldest whole turns leave, down to half the context. Pass the last prompt's
    `dropped` to keep those turns out: the prompt then starts as before, and the cache is reused.
    """
    template, context = model.template, model.decoder.context
    if template is None:
        raise NoTemplateError
    system = [message for message in messages[:1] if message.role == "system"]
    history = messages[len(system) :]

    def without(count: int) -> Prompt:
        kept = [_with_usable_ids(model, message) for message in history[count:]]
        return replace(chat_prompt(model.tokenizer, template, [*system, *kept], variables), dropped=count)

    if whole:
        return within(context, without(0))
    turns = [index for index, message in enumerate(history) if index == 0 or message.role == "user"] or [0]
    starts = [index for index in turns if index >= dropped] or turns[-1:]
    # The search widens from the newest turn, so its cost is set by the context and not by the length of the chat.
    room, first = context - min(_REPLY_ROOM, context // 4), max(len(starts) - _FIRST_TRY, 0)
    while len((prompt := without(starts[first])).ids) <= room and first:
        first = max(2 * first - len(starts), 0)
    if len(prompt.ids) > room and len(starts) > 1:
        first_fit = bisect_left(
            starts, True, first, len(starts) - 1, key=lambda at: len(without(at).ids) <= context // 2
        )
        prompt = without(starts[first_fit])
    return within(context, prompt)


def fit_notice(prompt: Prompt) -> str | None:
    return f"The oldest {prompt.dropped} messages were left out to fit the context." if prompt.dropped else None


def think_notice(template: ChatTemplate | None, think: bool | None) -> str | None:
    ignored = think is not None and template and not template.can_think
    return "This model's chat template has no switch for thinking, so that setting does nothing." if ignored else None


def fit_raw(model: Model, text: str) -> Prompt:
    return within(model.decoder.context, raw_prompt(model.tokenizer, text))


def _with_usable_ids(model: Model, message: Message) -> Message:
    """A reply's IDs serve only if they spell its text: not if it stopped in mid-character, or is another model's."""
    ids = message.ids[:-1] if message.ids and message.ids[-1] in model.end_tokens else message.ids
    exact = b"".join(model.tokenizer.pieces(ids)) == message.content.encode(errors="replace")
    return replace(message, ids=ids if exact else ())


def within(context: int, prompt: Prompt) -> Prompt:
    """The prompt, if it leaves room for a reply."""
    if len(prompt.ids) >= context:
        raise ContextExceeded(
            f"The message is too long: the prompt would take {len(prompt.ids):,} tokens, and this model's context "
            f"holds {context:,}, the reply included. Shorten it and send it again."
        )
    if not prompt.ids:
        raise InputError("The prompt has no tokens. Give some text.")
    return prompt
