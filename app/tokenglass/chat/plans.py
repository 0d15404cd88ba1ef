"""The ways to start a reply: answer, repeat, branch and continue."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tokenglass.chat.context import fit_conversation
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply
from tokenglass.chat.turn import Request
from tokenglass.engine.cache import PassSplit
from tokenglass.engine.sampler import Sampling
from tokenglass.engine.speculation import holds_reply
from tokenglass.errors import InputError
from tokenglass.model.loaded import Model, ModelInfo, other_author


@dataclass(frozen=True)
class Plan:
    """`prepare` runs in the worker and may refuse. Only if it does not, `attach` adds the reply to the chat."""

    prepare: Callable[[Model], Request]
    attach: Callable[[ModelInfo, Request], Node]
    forced: tuple[int, ...] = ()
    sampling: Sampling | None = None


def answer(conversation: Conversation, parent: Node, question: Node | None = None, seed: int | None = None) -> Plan:
    """A new reply to `question`, which is added under `parent`, or with no question to `parent` itself."""
    settings = conversation.settings if seed is None else replace(conversation.settings, seed=seed)
    options = settings.reply_options()
    nodes = parent.lineage() + ([question] if question else [])
    earlier = [] if question else [child.reply for child in parent.children if child.reply]

    def prepare(model: Model) -> Request:
        if model.template is None and not conversation.raw:
            raise InputError(
                f"{model.info.title} has no chat template, so it cannot reply in this chat. Start a new one, which "
                "will be a raw completion, or choose another model."
            )
        prompt = fit_conversation(model, nodes, settings.system, raw=conversation.raw)
        # A seed repeats its reply only if the prompt is split into passes as it was then, whatever is cached now.
        for reply in (reply for reply in earlier if not other_author(reply.model, model)):
            if reply.begun and reply.options.seed == options.seed and reply.prompt.ids == prompt.ids:
                return Request(prompt, options, split=reply.begun.split)
        return Request(prompt, options)

    def attach(model: ModelInfo, request: Request) -> Node:
        asked = conversation.add(parent, question) if question else parent
        return conversation.add(asked, Node("assistant", reply=Reply.start(model, request)))

    return Plan(prepare, attach)


def branch(
    conversation: Conversation, node: Node, keep: int, forced: tuple[int, ...] = (), sampling: Sampling | None = None
) -> Plan:
    """A reply beside `node` that shares its first `keep` tokens, then goes on with the `forced` ones."""
    reply, parent = node.reply, node.parent
    assert reply and parent
    records = reply.records[:keep]
    options = conversation.settings.reply_options()
    if options.max_tokens:  # The length limit is for the model, and does not cut the user's own text.
        options = replace(options, max_tokens=max(options.max_tokens, len(forced)))
    request = Request(reply.prompt, options, tuple(reply.ids[:keep]))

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
        return conversation.add(parent, Node("assistant", text, reply=Reply.start(model, request, records)))

    return Plan(prepare, attach, forced, sampling)


def extend(conversation: Conversation, node: Node) -> Plan:
    """Go on with a reply that was cut: in place if that overwrites nothing, and otherwise as a new branch."""
    reply = node.reply
    assert reply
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
        if node.children or not cached or model != reply.model or len(reply.ids) != len(request.inherited):
            return beside.attach(model, request)
        reply.options, reply.inherited, reply.begun, reply.ending = request.options, len(reply.ids), None, None
        return node

    return Plan(prepare, attach)
