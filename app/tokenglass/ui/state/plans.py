"""The ways to start a reply: answer, repeat, branch and continue."""

from dataclasses import replace

from tokenglass.chat.context import fit_conversation
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.model import Model, ModelInfo
from tokenglass.chat.reply import Reply
from tokenglass.chat.turn import Request
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError
from tokenglass.ui.state.run import Plan


def answer(conversation: Conversation, parent: Node, question: Node | None = None, seed: int | None = None) -> Plan:
    """A new reply to `question`, which is added under `parent`, or with no question to `parent` itself."""
    settings = conversation.settings if seed is None else replace(conversation.settings, seed=seed)
    options = settings.reply_options()
    nodes = parent.lineage() + ([question] if question else [])
    earlier = [] if question else [child.reply for child in parent.children if child.reply]

    def prepare(model: Model) -> Request:
        prompt = fit_conversation(model, nodes, settings.system, raw=conversation.raw)
        # A seed repeats its reply only if the prompt is split into passes as it was then, whatever is cached now.
        for reply in earlier:
            if reply.begun and reply.options.seed == options.seed and reply.prompt.ids == prompt.ids:
                stepped = frozenset(position for position in reply.begun.stepped if position < len(prompt.ids))
                return Request(prompt, options, stepped=stepped)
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
        if model.info.name != reply.model.name:
            raise InputError(f"This reply's tokens are those of {reply.model.title}, which is not the loaded model.")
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
        stepped = {*(reply.begun.stepped if reply.begun else ()), *range(len(request.prompt.ids), len(context))}
        cached = not request.inherited or model.decoder.cache.common_prefix(context, stepped) == len(context)
        return replace(request, options=replace(request.options, seed=reply.options.seed))

    def attach(model: ModelInfo, request: Request) -> Node:
        if node.children or not cached or model != reply.model or len(reply.ids) != len(request.inherited):
            return beside.attach(model, request)
        reply.options, reply.inherited, reply.begun, reply.ending = request.options, len(reply.ids), None, None
        return node

    return Plan(prepare, attach)
