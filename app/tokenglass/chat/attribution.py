"""Sets up the question "what does this rest on?" for a reply in a chat, or for the last of some messages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, groupby

from tokenglass.chat.context import NoTemplateError
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.chat.plans import Plan, branch
from tokenglass.chat.positions import Positions
from tokenglass.chat.reply import Reply
from tokenglass.chat.turn import Request
from tokenglass.errors import InputError
from tokenglass.insight.sources import Claim, Group, Part, cut
from tokenglass.model.loaded import Model
from tokenglass.text.alignment import Span
from tokenglass.text.messages import Message
from tokenglass.text.prompt import Prompt, Segment, chat_prompt
from tokenglass.text.sentences import sentences, words
from tokenglass.text.template import Variables
from tokenglass.text.tokenizer import Tokenizer

_SHORT_WORDS = 14


def last_message_claim(model: Model, messages: Sequence[Message], variables: Variables) -> Claim:
    """For the assistant's message that ends the list. Each cut goes through the template again."""
    *earlier, last = messages
    template = model.template
    if template is None:
        raise NoTemplateError
    if last.role != "assistant" or not earlier:
        raise InputError("Sources explains the last message, which must be the assistant's and follow another.")
    if not (tokens := model.tokenizer.encode(last.content)):
        raise InputError("The assistant's last message has no tokens to explain.")

    def context(without: Group) -> list[int]:
        shorter = [Message(one.role, cut(one.content, _spans(without, index))) for index, one in enumerate(earlier)]
        return list(chat_prompt(model.tokenizer, template, shorter, variables).ids)

    return Claim(tuple(message.content for message in earlier), context, tuple(tokens))


def whole_words(reply: Reply, positions: range) -> range:
    """The reply's `positions`, widened to whole words. A word's later tokens rest on little but its first."""
    given, texts = len(reply.prompt.ids), [record.text for record in reply.records]

    def joined(index: int) -> bool:
        before, after = texts[index - 1][-1:], texts[index][:1]
        return not before or all(char.isalnum() and char < "\u2e80" for char in (before, after))

    start, stop = max(positions.start - given, 0), positions.stop - given
    while start and joined(start):
        start -= 1
    while stop < len(texts) and joined(stop):
        stop += 1
    return range(given + start, given + stop)


class Phrase:
    """Some tokens of a reply, and the texts before them: each message as its prompt has it, then the reply so far.

    It works on the stored prompt, so later changes to the chat's settings or files do not matter.
    """

    def __init__(self, node: Node, positions: range, tokenizer: Tokenizer) -> None:
        assert node.reply
        self.node, self.reply, self.positions, self._tokenizer = node, node.reply, positions, tokenizer
        self._prompt, self._located = node.reply.prompt, Positions(node)
        self._first, last = (position - len(self._prompt.ids) for position in (positions.start, positions.stop))
        records, segments = node.reply.records, self._prompt.segments
        self.text = "".join(record.text for record in records[self._first : last])
        self._starts = [0, *accumulate(len(segment.text) for segment in segments)]
        self._written = [index for index, segment in enumerate(segments) if segment.origin in ("message", "reply")]
        self._so_far = "".join(record.text for record in records[: self._first])
        texts = (*(segments[index].text for index in self._written), self._so_far)
        self.claim = Claim(texts, self._context, tuple(node.reply.ids[self._first : last]))

    @cached_property
    def parts(self) -> Group:
        """Sentences, or words if there are few."""
        if sum(map(len, self.claim.texts)) < 40 * _SHORT_WORDS and len(few := self.claim.parts(words)) <= _SHORT_WORDS:
            return few
        return tuple(part for part in self.claim.parts(sentences) if part.text.strip("` "))  # A fence says nothing.

    def in_reply(self, part: Part) -> bool:
        return part.message == len(self._written)

    def place(self, part: Part) -> tuple[Node, Span] | None:
        """Where the chat shows this part. None for the system message and for attached text."""
        if self.in_reply(part):
            return self.node, (part.start, part.end)
        return self._located.place(self._in_prompt(part))

    def origin(self, part: Part) -> str:
        if place := self.place(part):
            if self.in_reply(part):
                return "This reply"
            return "Your message" if place[0].role == "user" else "An earlier reply"
        start, end = self._in_prompt(part)
        if named := next((name for (first, last), name in self._documents if start < last and end > first), None):
            return named
        before = self._prompt.segments[: self._written[part.message]]
        role = next((segment.text for segment in reversed(before) if segment.origin == "role"), "")
        return {"system": "The system message", "user": "Your message", "assistant": "An earlier reply"}.get(
            role, "The prompt"
        )

    @cached_property
    def _documents(self) -> list[tuple[Span, str]]:
        """Where the prompt has each passage of a document, with its file and page."""
        text, reading, found, end = self._prompt.text, self._prompt.reading, [], 0
        for passage in reading.passages:
            if (start := text.find(passage.text.strip(), end)) >= 0:
                end = start + len(passage.text.strip())
                found.append(((start, end), f"Notes on {passage.file}" if passage in reading.notes else passage.place))
        return found

    def plan_without(self, conversation: Conversation, group: Group) -> Plan:
        """A reply beside this one, with its seed, from a prompt that lacks `group`.

        Where the group is of the reply itself, the new one starts with what is left before the phrase.
        """
        node, prompt = self.node, self._prompt_without(group)
        forced = tuple(self._reply_without(group)) if self.in_reply(group[-1]) else ()
        beside = branch(conversation, node, 0, forced, seed=self.reply.options.seed)

        def prepare(model: Model) -> Request:
            if not prompt.ids:
                raise InputError("Nothing would be left of the prompt.")
            return replace(beside.prepare(model), prompt=prompt)

        return replace(beside, prepare=prepare)

    def _in_prompt(self, part: Part) -> Span:
        offset = self._starts[self._written[part.message]]
        return offset + part.start, offset + part.end

    def _context(self, without: Group) -> list[int]:
        return [*self._ids_without(without), *self._reply_without(without)]

    def _reply_without(self, group: Group) -> list[int]:
        spans = _spans(group, len(self._written))
        return self._tokenizer.encode_parts([(), cut(self._so_far, spans)]) if spans else self.reply.ids[: self._first]

    def _ids_without(self, group: Group) -> list[int]:
        """Only a stretch between control tokens that loses text is encoded again."""
        cuts = [self._in_prompt(part) for part in group if not self.in_reply(part)]
        controls, text, ids = set(self._tokenizer.controls.values()), self._prompt.text, list[int]()
        tokens = zip(self._prompt.ids, self._located.prompt_spans, strict=True)
        for is_control, run in groupby(tokens, key=lambda token: token[0] in controls):
            own, spans = zip(*run, strict=True)
            start, end = spans[0][0], spans[-1][1]
            inside = [(a - start, b - start) for a, b in cuts if a < end and b > start]
            if is_control or not inside:
                ids += own
            else:
                rest = cut(text[start:end], inside)
                ids += self._tokenizer.encode_parts([(), rest]) if ids else self._tokenizer.encode(rest)
        return ids

    def _prompt_without(self, group: Group) -> Prompt:
        segments, ids = list(self._prompt.segments), tuple(self._ids_without(group))
        for message, index in enumerate(self._written):
            segments[index] = Segment(segments[index].origin, cut(segments[index].text, _spans(group, message)))
        taken = "".join(part.text for part in group if not self.in_reply(part)).strip()
        return replace(
            self._prompt,
            segments=tuple(segment for segment in segments if segment.text),
            ids=ids,
            pieces=self._tokenizer.pieces(ids),
            left_out=self._prompt.left_out + ((taken,) if taken else ()),
        )


def _spans(group: Group, message: int) -> list[Span]:
    return [(part.start, part.end) for part in group if part.message == message]
