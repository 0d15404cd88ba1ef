"""Writes replies as the JSON of OpenAI's specification, whole or in chunks."""

import time
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from tokenglass.server.answering import Delta, Score, Usage
from tokenglass.server.orders import Order
from tokenglass.server.splitter import Parts
from tokenglass.text.tool_calls import ToolCall

Json = dict[str, Any]


class Writer:
    """Writes the response to one order."""

    def __init__(self, order: Order, model: str) -> None:
        self._order = order
        self._wants_usage = bool(order.given.stream_options and order.given.stream_options.include_usage)
        prefix = "chatcmpl" if order.is_chat else "cmpl"
        self._head = {"id": f"{prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        self._calls = Counter[int]()  # Of each choice that has begun.

    def whole(self, deltas: Iterable[Delta], usage: Usage) -> Json:
        choices = []
        for _, own in groupby(deltas, key=lambda delta: delta.index):
            choices.append(choice := self._choice(joined := _joined(list(own))))
            if self._order.is_chat:
                parts = joined.parts
                choice["message"] = {
                    "role": "assistant",
                    "content": parts.content or (None if parts.calls else ""),
                    "refusal": None,
                } | _present(reasoning_content=parts.reasoning, tool_calls=list(map(_call, parts.calls)))
        kind = "chat.completion" if self._order.is_chat else "text_completion"
        return self._head | {"object": kind, "choices": choices, "usage": _usage(usage)}

    def chunk(self, delta: Delta) -> Json:
        choice, parts = self._choice(delta), delta.parts
        if self._order.is_chat:
            opening = {} if delta.index in self._calls else {"role": "assistant", "content": ""}
            calls = [{"index": n} | _call(call) for n, call in enumerate(parts.calls, self._calls[delta.index])]
            self._calls[delta.index] += len(calls)
            choice["delta"] = opening | _present(
                content=parts.content, reasoning_content=parts.reasoning, tool_calls=calls
            )
        return self._chunk([choice]) | ({"usage": None} if self._wants_usage else {})

    def last_chunks(self, usage: Usage) -> list[Json]:
        return [self._chunk([]) | {"usage": _usage(usage)}] if self._wants_usage else []

    def _chunk(self, choices: list[Json]) -> Json:
        kind = "chat.completion.chunk" if self._order.is_chat else "text_completion"
        return self._head | {"object": kind, "choices": choices}

    def _choice(self, delta: Delta) -> Json:
        order = self._order
        scores = None if order.listed is None else (_chat_scores if order.is_chat else _text_scores)(delta.scores)
        choice = {"index": delta.index, "logprobs": scores, "finish_reason": delta.finish_reason}
        return choice if order.is_chat else choice | {"text": delta.parts.content}


def _joined(deltas: Sequence[Delta]) -> Delta:
    parts = Parts(
        "".join(delta.parts.reasoning for delta in deltas),
        "".join(delta.parts.content for delta in deltas),
        [call for delta in deltas for call in delta.parts.calls],
    )
    scores = [score for delta in deltas for score in delta.scores]
    return Delta(deltas[0].index, parts, scores, deltas[-1].finish_reason)


def _present(**members: object) -> Json:
    return {name: value for name, value in members.items() if value}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def _chat_scores(scores: Sequence[Score]) -> Json:
    def entry(piece: bytes, log_p: float | None) -> Json:
        return {"token": _name(piece), "bytes": list(piece), "logprob": log_p}

    content = [entry(one.piece, one.log_p) | {"top_logprobs": [entry(*top) for top in one.top]} for one in scores]
    return {"content": content, "refusal": None}


def _text_scores(scores: Sequence[Score]) -> Json:
    """Each token is among its own candidates, however it ranks."""
    return {
        "tokens": [_name(one.piece) for one in scores],
        "token_logprobs": [one.log_p for one in scores],
        "top_logprobs": [
            None if one.log_p is None else {_name(piece): log_p for piece, log_p in (*one.top, (one.piece, one.log_p))}
            for one in scores
        ],
        "text_offset": [one.offset for one in scores],
    }


def _name(piece: bytes) -> str:
    """Part of a character is written as escapes, so that no two such tokens have one name."""
    return piece.decode(errors="backslashreplace")


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.completion,
        "total_tokens": usage.prompt + usage.completion,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
