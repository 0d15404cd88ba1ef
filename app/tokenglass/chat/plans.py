"""Plans a turn, for every front end: send, edit, regenerate, branch and continue."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from tokenglass.chat.attachment import Attachment
from tokenglass.chat.context import allowance, fit_conversation, within
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.documents import attach_to_last, attached, questions, retrieve
from tokenglass.chat.reply import Reply
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.summary import take_notes, to_summarise
from tokenglass.chat.turn import Event, ReplyOptions, Request, reply_to
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.generation import Decide
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling
from tokenglass.engine.speculation import holds_reply
from tokenglass.errors import InputError
from tokenglass.model.changes import UNCHANGED, Changes
from tokenglass.model.loaded import Model, ModelInfo, other_author
from tokenglass.progress import Progress, Report
from tokenglass.text.messages import Message
from tokenglass.text.prompt import token_prompt
from tokenglass.text.reading import Reading
from tokenglass.text.reasoning import OPENING
from tokenglass.text.tokenizer import well_formed


@dataclass(frozen=True)
class Plan:
    """A reply that is yet to be made.

    `prepare` runs in the model's thread, and may refuse. Only if it does not, `attach` adds the reply to the chat;
    with no `attach` its tokens are streamed and not kept. `sampling` stands in for the chat's. The reply is written by
    the model with `changes`. Before all that, `read` does any long work on the chat's documents.
    """

    conversation: Conversation
    prepare: Callable[[Model], Request]
    attach: Callable[[ModelInfo, Request], Node] | None
    sampling: Sampling | None = None
    generate: Callable[[Model, Request, Decide, Interrupt, Report], Iterator[Event | Progress]] = reply_to
    changes: Changes = UNCHANGED
    read: Callable[[Model, Interrupt, Report], None] | None = None


def send(conversation: Conversation, text: str, attachments: tuple[Attachment, ...] = ()) -> Plan:
    """A new message at the end of the shown branch, and a reply to it."""
    return _answer(conversation, conversation.last, typed(conversation, text, attachments))


def typed(conversation: Conversation, text: str, attachments: tuple[Attachment, ...]) -> Node:
    """The user's message, which is not in the chat yet."""
    return Node("user", well_formed(text if conversation.raw else text.strip("\n").rstrip()), attachments)


def edit_question(conversation: Conversation, node: Node, text: str) -> Plan:
    """The new text beside the old message, and a reply to it."""
    assert node.parent
    return _answer(conversation, node.parent, node.edited(text))


def regenerate(conversation: Conversation, node: Node, *, same_seed: bool = False) -> Plan | None:
    """Another reply in the place of `node`, or a first one if `node` is a question. None if nothing came before it."""
    asked = node if node.role == "user" else node.parent
    if not (asked and asked.parent):
        return None
    options = conversation.settings.reply_options()
    if same_seed and node.reply:
        options = replace(options, seed=node.reply.options.seed)
    return _answer(conversation, asked, options=options)


def respond(
    messages: Sequence[Message],
    settings: ChatSettings,
    options: ReplyOptions,
    *,
    raw: bool,
    attachments: tuple[Attachment, ...] = (),
    whole: bool = False,
) -> Plan:
    """A reply to messages that a program gives at once. They become a conversation of their own.

    If they are wanted `whole`, too many are refused. Otherwise the oldest are left out.
    """
    conversation = Conversation.of(messages, settings, raw=raw)
    attach_to_last(conversation.path(), attachments)
    # A chat's blank system message is none, so the template adds its own. A program sends one to prevent just that.
    blank = [Node("system", m.content) for m in messages[:1] if m.role == "system" and not m.content.strip()]
    return _answer(conversation, conversation.last, options=options, opening=blank, whole=whole)


def complete(conversation: Conversation, prompt: str | Sequence[int]) -> Plan:
    """A raw completion of a text or of exactly these tokens, beside any others that the conversation has."""
    node = conversation.add(conversation.root, Node("user", well_formed(prompt) if isinstance(prompt, str) else ""))
    options = conversation.settings.reply_options()
    plan = _answer(conversation, node, options=options)
    if isinstance(prompt, str):
        return plan

    def prepare(model: Model) -> Request:
        if max(prompt) >= model.decoder.vocabulary:
            raise InputError(f"The prompt has a token ID outside the vocabulary of {model.decoder.vocabulary:,}.")
        return Request(within(model.decoder.context, token_prompt(model.tokenizer, prompt)), options)

    def attach(model: ModelInfo, request: Request) -> Node:
        node.text = request.prompt.text
        return conversation.add(node, Node("assistant", reply=Reply.start(model, request)))

    return Plan(conversation, prepare, attach)


def _answer(
    conversation: Conversation,
    parent: Node,
    question: Node | None = None,
    *,
    options: ReplyOptions | None = None,
    opening: Sequence[Node] = (),
    whole: bool = False,
) -> Plan:
    """A new reply to `question`, which is added under `parent`, or with no question to `parent` itself."""
    settings = conversation.settings
    options = options or settings.reply_options()
    nodes = [*opening, *parent.lineage(), *([question] if question else [])]
    siblings = [] if question else parent.children
    earlier = [child for child in siblings if child.reply and child.reply.options.seed == options.seed]
    # A seed repeats its reply only with the same prompt, so a template that prints the date gets the same day.
    now = datetime.fromtimestamp(earlier[0].created) if earlier else None

    searches = not conversation.raw and bool(attached(nodes))
    reading: Reading | None = None

    def read(model: Model, stop: Interrupt, report: Report) -> None:
        nonlocal reading
        room = allowance(model, settings)
        long = room.long(attached(nodes))
        files = to_summarise("".join(questions(nodes)[-1:]), long)
        # A seed repeats its reply only with the same passages, and the notes of a summary would come out the same.
        for reply in (child.reply for child in (siblings if files else earlier) if child.reply):
            same_files = reply.prompt.reading.files == tuple(file.name for file in files or long)
            if same_files and not other_author(reply.model, model):
                reading = reply.prompt.reading
                return
        reading = take_notes(model, files, room, stop, report) if files else retrieve(nodes, room)

    def prepare(model: Model) -> Request:
        prompt = fit_conversation(model, nodes, settings, raw=conversation.raw, now=now, reading=reading, whole=whole)
        # That prompt must also be split into passes as it was then, whatever is cached now.
        for reply in (child.reply for child in earlier if child.reply):
            if reply.begun and not other_author(reply.model, model) and reply.prompt.ids == prompt.ids:
                return Request(prompt, options, split=reply.begun.split)
        return Request(prompt, options)

    def attach(model: ModelInfo, request: Request) -> Node:
        asked = conversation.add(parent, question) if question else parent
        return conversation.add(asked, Node("assistant", reply=Reply.start(model, request)))

    return Plan(conversation, prepare, attach, read=read if searches else None)


def branch(
    conversation: Conversation,
    node: Node,
    keep: int,
    forced: tuple[int, ...] = (),
    sampling: Sampling | None = None,
    seed: int | None = None,
) -> Plan:
    """A reply beside `node` that shares its first `keep` tokens, then goes on with the `forced` ones."""
    reply, parent = node.reply, node.parent
    assert reply and parent
    records = reply.records[:keep]
    shown = sum(len(record.text) for record in records)
    # Its tokens and its prompt were made under its own constraints, whatever the chat has by now.
    options = replace(conversation.settings.reply_options(), constraints=reply.options.constraints)
    options = options if seed is None else replace(options, seed=seed)
    if options.max_tokens:  # The length limit is for the model, and does not cut the user's own text.
        options = replace(options, max_tokens=max(options.max_tokens, len(forced)))
    request = Request(reply.prompt, options, tuple(reply.ids[:keep]), forced=forced, shown=shown)

    def prepare(model: Model) -> Request:
        if refusal := other_author(reply.model, model):
            raise InputError(f"{refusal} Switch to that model to go on from its tokens, or regenerate the reply.")
        if model.tokenizer.pieces(reply.context(reply.length)) != tuple(reply.pieces()):
            raise InputError(f"The tokenizer of {model.info.title} has changed since this reply. Regenerate it.")
        if len(request.prompt.ids) + keep + max(len(forced), 1) > model.info.context:
            raise InputError(f"There is no room to go on: the context of {model.info.context:,} tokens is full.")
        return request

    def attach(model: ModelInfo, request: Request) -> Node:
        text = "".join(record.text for record in records)
        branched = Reply.start(model, request, records, reply.changes)
        # The time is known only for the whole of the reasoning, not for a part.
        if keep and (found := reply.reasoning(node.text)):
            whole = keep == len(reply.ids) or (found.closed and len(text) > found.end)
            branched.reasoning_seconds = reply.reasoning_seconds if whole else None
        return conversation.add(parent, Node("assistant", text, reply=branched))

    return Plan(conversation, prepare, attach, sampling)


def can_continue(node: Node, model: Model | None) -> bool:
    """Whether this is a reply of the model's that was cut short, or one that the user has edited."""
    reply = node.reply
    if reply is None:
        return node.role == "assistant" and node.parent is not None and any(one.reply for one in node.parent.children)
    if other_author(reply.model, model):
        return False
    return not reply.ending or reply.ending.reason in ("length", "stopped", "loop")


def continue_reply(conversation: Conversation, node: Node) -> Plan:
    """Go on with a reply that was cut: in place if that overwrites nothing, and otherwise as a new branch."""
    reply = node.reply
    if reply is None:
        return _continue_edit(conversation, node)
    beside, cached = branch(conversation, node, len(reply.ids)), False

    def prepare(model: Model) -> Request:
        nonlocal cached
        request = beside.prepare(model)
        # A reply records how its context was read, so that it can be repeated. Reading it anew would change that.
        context = (request.prompt.ids + request.inherited)[:-1]
        start, speculate = len(request.prompt.ids), reply.options.speculate
        given = reply.begun.split if reply.begun else PassSplit()
        cached = not request.inherited or holds_reply(model.decoder, context, start, given, speculate=speculate)
        return replace(request, options=replace(request.options, seed=reply.options.seed, speculate=speculate))

    def attach(model: ModelInfo, request: Request) -> Node:
        same_model = model == reply.model and request.changes == reply.changes_at(reply.length)
        if node.children or not cached or not same_model or len(reply.ids) != len(request.inherited):
            assert beside.attach
            return beside.attach(model, request)
        reply.options, reply.inherited, reply.begun, reply.ending = request.options, len(reply.ids), None, None
        return node

    return Plan(conversation, prepare, attach)


def _continue_edit(conversation: Conversation, node: Node) -> Plan:
    """A reply beside an edited one, whose first tokens are forced to spell the edit."""
    assert node.parent
    anew = _answer(conversation, node.parent)

    def prepare(model: Model) -> Request:
        request = anew.prepare(model)
        text = node.text.removeprefix(OPENING) if request.prompt.opens_reasoning else node.text
        forced = tuple(model.tokenizer.encode_parts([(), text]))
        if len(request.prompt.ids) + len(forced) >= model.info.context:
            raise InputError(f"There is no room to go on: the context of {model.info.context:,} tokens is full.")
        limit = request.options.max_tokens
        return replace(
            request, forced=forced, options=replace(request.options, max_tokens=limit and limit + len(forced))
        )

    return replace(anew, prepare=prepare)
