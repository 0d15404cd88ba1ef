"""Figures and settings as the window writes them."""

import textwrap
from bisect import bisect_left
from collections.abc import Sequence

from tokenglass.chat.reply import Reply
from tokenglass.engine.records import RuledOut
from tokenglass.engine.sampler import Sampling
from tokenglass.library.folder import PRECISION_NAMES
from tokenglass.model.changes import describe
from tokenglass.model.loaded import ModelInfo
from tokenglass.progress import counted as counted
from tokenglass.text.pieces import piece_label, piece_text

FOCUS_REASONS = {"newest": "newest token", "least certain": "least certain token", "paused": "paused"}
"""Why a panel explains a token that nobody selected."""

LEAD_IN_TOKENS, _LEAD_IN_CHARACTERS = 6, (28, 14, 7, 0)
_DEVICES = {"cpu": "CPU", "webgpu": "WebGPU", "cuda": "CUDA"}
_REASONS = {
    "eos": "ended by the end token",
    "length": "cut at the length limit",
    "context": "cut: the context is full",
    "stopped": "stopped",
    "loop": "stopped in a loop",
    "stop": "ended by a stop string",
}


def percent(probability: float) -> str:
    """Never rounds a possible token to 0%, or an uncertain one to 100%."""
    if probability <= 0:
        return "–"
    if probability >= 1:
        return "100%"
    if probability < 0.00005:
        return "<0.01%"
    if probability >= 0.9995:
        return ">99.9%"
    return f"{probability:.2%}" if probability < 0.01 else f"{probability:.1%}"


def signed(value: float, places: int = 2) -> str:
    """With a true minus sign."""
    return f"{value:,.{places}f}".replace("-", "−")


def with_sign(value: float, places: int = 2) -> str:
    """With a plus too. What rounds to nothing has no minus."""
    return "+" * (round(value, places) >= 0) + signed(round(value, places) + 0.0, places)


def quoted(piece: bytes) -> str:
    return f"«{piece_label(piece)}»"


def excerpt(text: str, length: int = 40) -> str:
    """In the quotation marks that the window gives a model's text."""
    words = " ".join(text.split()) or repr(text)[1:-1]
    return f"«{words[:length]}{'…' * (len(words) > length)}»"


def quoted_text(pieces: Sequence[bytes]) -> str:
    """Several tokens as running text, so with plain spaces."""
    return f"«{_running(pieces)}»"


def _running(pieces: Sequence[bytes]) -> str:
    return "".join(c if c == " " else piece_label(c.encode()) for c in piece_text(b"".join(pieces)))


def step_titles(pieces_before: Sequence[bytes], piece: bytes | None, verb: str) -> list[str]:
    """Such as "Choosing «Paris» after «…France is»", ever shorter. With no `piece` yet, it is a question."""
    before, cut = _running(pieces_before[-LEAD_IN_TOKENS:]), len(pieces_before) > LEAD_IN_TOKENS
    return [_step_title(before, cut, piece, verb, characters) for characters in _LEAD_IN_CHARACTERS]


def _step_title(before: str, cut: bool, piece: bytes | None, verb: str, characters: int) -> str:
    if len(before) > characters:  # From the start of a word, if there is one.
        before, cut = before[-characters - 1 :].partition(" ")[2] or before[-characters:], True
    after = f" after «{'…' * cut}{before.lstrip() if cut else before}»" if before and characters else ""
    if piece is None:
        return f"What comes{after or (' next' if before else ' first')}?"
    return f"{verb} {quoted(piece)}{after if before or not characters else ' as the first token'}"


def sampling_text(sampling: Sampling) -> str:
    """Only the settings that had an effect."""
    parts = ["greedy"]
    if sampling.temperature:
        parts = [f"temperature {sampling.temperature:g}", f"top-p {sampling.top_p:g}"]
        parts += [
            f"{name} {value:g}" for name, value in (("top-k", sampling.top_k), ("min-p", sampling.min_p)) if value
        ]
    if sampling.repeat_penalty != 1:
        parts.append(f"repeat penalty {sampling.repeat_penalty:g}")
    return ", ".join(parts)


def ruled_out_texts(ruled_out: RuledOut) -> list[str]:
    """Ever shorter."""
    tokens, share = counted(ruled_out.count, "token"), percent(ruled_out.p_model) if ruled_out.p_model else "0%"
    return [
        f"The schema ruled out {tokens}, with {share} of the model’s probability.",
        f"The schema ruled out {share} of the probability.",
    ]


def speed_text(tokens_per_second: float) -> str:
    return f"{tokens_per_second:.{int(tokens_per_second < 10)}f} tok/s"


def precision_text(precision: str) -> str:
    return PRECISION_NAMES.get(precision, precision)


def model_text(model: ModelInfo, device: str = "") -> str:
    """`device` is the full title of the model's device, which a reply does not keep."""
    kind = model.device.partition(":")[0]
    return f"{model.title} · {precision_text(model.precision)} · {device or _DEVICES.get(kind, kind)}"


def reasoning_figures(reply: Reply, text: str) -> str:
    """The time and the tokens that a reply's reasoning has taken so far, without its tags."""
    if not (found := reply.reasoning(text)):
        return ""
    first, last = (bisect_left(reply.spans(), (edge, 0)) for edge in (found.start, found.end))
    tokens = counted(last - first, "token")
    seconds = reply.reasoning_seconds
    return f"{seconds:,.{int(seconds < 10)}f} s · {tokens}" if seconds else tokens


def reply_summary(reply: Reply) -> list[str]:
    """What stands under a finished reply, ever shorter: its model, its speed, and why it ended if it was cut."""
    ending = reply.ending
    speed = speed_text(ending.tokens_per_second) if ending and ending.tokens_per_second else ""
    cut = "interrupted" if ending is None else "" if ending.reason == "eos" else _REASONS[ending.reason]
    title = reply.model.title
    return [" · ".join(filter(None, parts)) for parts in ((title, speed, cut), (title, speed), (title,), ())]


def reply_notes(reply: Reply) -> str:
    """Whatever in a reply is not the real model's own answer to the chat above it."""
    notes = [f"Changed model: {describe(reply.changes)}."] if reply.changes else []
    notes += [f"Written without «{textwrap.shorten(text, 120, placeholder='…')}»" for text in reply.prompt.left_out]
    if forced := len(reply.forced()):
        notes.append(f"You chose {counted(forced, 'token')} of this reply.")
        if reply.options.constraints.has_grammar and not reply.records[-1].odds.ruled_out:
            notes.append("One of them broke the schema, which did not hold from there on.")
    return "\n".join(notes)


def reply_figures(reply: Reply) -> str:
    """The details of a finished reply: its model, then figures that are never broken over two lines."""
    given, ending = len(reply.prompt.ids) + reply.inherited, reply.ending
    parts = [
        f"{given:,} in",
        f"{reply.begun.reused if reply.begun else 0:,} reused",
        f"{len(reply.ids) - reply.inherited:,} out",
    ]
    if ending and ending.first_token_seconds:
        parts.append(f"first token {ending.first_token_seconds:.2f} s")
    if ending and ending.tokens_per_second:
        parts.append(speed_text(ending.tokens_per_second))
    parts += [_REASONS[ending.reason] if ending else "interrupted", f"seed {reply.options.seed}"]
    parts += filter(None, str(reply.options.constraints).split(", "))
    figures = (part.replace(" ", "\xa0").replace("/", "/\u2060") for part in parts)
    return "\xa0· ".join([model_text(reply.model), *figures])
