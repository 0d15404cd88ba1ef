"""Runs replies into a conversation as the window does, for tests that need real token records."""

from tokenglass.chat.context import fit_conversation
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.reply import Reply
from tokenglass.chat.turn import ReplyOptions, Request, Step, reply_to
from tokenglass.engine.generation import Decision
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling

GREEDY = Sampling(temperature=0)
WILD = Sampling(temperature=1.3, top_p=1)


def steady(sampling, forced=()):
    """A steer with one setting throughout. `forced` maps indices of the reply to tokens."""
    tokens = dict(forced)
    return lambda index, logits: Decision(sampling, tokens.get(index))


def ask(text, conversation=None, *, raw=False):
    """Add a user's message to the branch on show. Returns the conversation and the message."""
    conversation = conversation or Conversation(raw=raw)
    return conversation, conversation.add([conversation.root, *conversation.path()][-1], Node("user", text))


def answer(model, conversation, parent, decide=None, *, seed=1, tokens=8, inherited=(), stop_after=None, logits=None):
    """Add a reply under `parent` and run it. Each step's logits are appended to `logits`, if it is given."""
    prompt = fit_conversation(model, parent.lineage(), conversation.settings, raw=conversation.raw)
    request = Request(prompt, ReplyOptions(seed, tokens), tuple(record.chosen.id for record in inherited))
    text = "".join(record.text for record in inherited)
    node = conversation.add(parent, Node("assistant", text, reply=Reply.start(model.info, request, inherited)))
    stop = Interrupt()
    for event in reply_to(model, request, decide or steady(GREEDY), stop):
        node.apply(event)
        if isinstance(event, Step) and logits is not None:
            logits.append(event.logits)
        if len(node.reply.ids) == stop_after:
            stop.set()
    return node
