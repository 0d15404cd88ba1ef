"""The figures that lessons quote. Each function runs in the model's thread, on the lesson's own example."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, pairwise

from tokenglass.chat.context import fit_chat, fit_raw
from tokenglass.chat.reply import Reply
from tokenglass.engine.decoder import Logits
from tokenglass.engine.sampler import Sampling, distribute
from tokenglass.insight import attention, cost, layers, scoring, training, vocabulary
from tokenglass.insight.embeddings import Embeddings
from tokenglass.model.access import ModelAccess
from tokenglass.progress import size_text
from tokenglass.text.messages import Message
from tokenglass.ui.tour.lessons import Call, Figures
from tokenglass.ui.widgets.wording import percent, quoted, signed

_CONTENDERS = 3


@dataclass(frozen=True)
class Findings:
    figures: Figures
    costs: Sequence[cost.Cost] = ()


def find(call: Call, reply: Reply, access: ModelAccess) -> Findings:
    """`reply` is the last one of the lesson's chat."""
    name, *arguments = call
    found = FIGURES[name](access, reply, *arguments)
    return found if isinstance(found, Findings) else Findings(found)


def _tokens(access: ModelAccess, reply: Reply, text: str) -> Figures:
    count = vocabulary.count(access.model.tokenizer, text)
    return {
        "words": count.words,
        "tokens": len(count.ids),
        "first": _name(access, count.ids[0]),
        "id": str(count.ids[0]),
        "read": len(reply.prompt.ids),
        "written": len(reply.ids),
    }


def _training(access: ModelAccess, reply: Reply, text: str) -> Figures:
    states = training.train(text).states
    (left, right), count = states[0].pairs[0]
    return {
        "characters": states[0].tokens,
        "left": quoted(left.encode()),
        "right": quoted(right.encode()),
        "count": count,
        "merges": len(states) - 1,
        "tokens": states[-1].tokens,
        "vocabulary": access.model.tokenizer.size,
    }


def _template(access: ModelAccess, reply: Reply) -> Figures:
    prompt = reply.prompt
    own = len(access.model.tokenizer.encode("".join(s.text for s in prompt.segments if s.origin == "message")))
    return {
        "template": "used" if access.model.template else "none",
        "own": own,
        "read": len(prompt.ids),
        "added": len(prompt.ids) - own,
        "special": sum(segment.origin == "control" for segment in prompt.segments),
    }


def _neighbours(access: ModelAccess, reply: Reply, expression: str) -> Figures:
    table = Embeddings(access.model.graph_file, access.model.tokenizer)
    found = table.neighbours(expression, 1, access.interrupt.check)
    nearest, given = found.neighbours[0], found.inputs[0]
    return {
        "dimension": table.dimension,
        "nearest": quoted(nearest.token.piece),
        "cosine": f"{nearest.cosine:.3f}",
        "inputs": "nearer" if given.cosine > nearest.cosine else "farther",
        "input": quoted(given.token.piece),
        "input_cosine": f"{given.cosine:.3f}",
    }


def _attention(access: ModelAccess, reply: Reply, text: str, word: str, target: str) -> Figures:
    looker, seen = (layers.find_word(access.model.tokenizer, name, text, "sentence").ids for name in (word, target))
    architecture = attention.read_architecture(access.model.decoder, access.model.folder)
    row = attention.attention_row(access.scratch(looker), architecture, len(looker) - 1, access.interrupt)
    mean, ranked = attention.select(row.table, None, None), row.ranked_heads(len(seen) - 1)
    layer, head, weight = ranked[0]
    return {
        "heads": len(ranked),
        "mean": percent(float(mean[len(seen) - 1])),
        "sink": percent(float(mean[0])),
        "layer": layer,
        "head": head,
        "best": percent(weight),
    }


def _layers(access: ModelAccess, reply: Reply, text: str) -> Figures:
    ids = access.model.tokenizer.encode_raw(text)
    seen = layers.trace(access.scratch(ids), len(ids) - 1, access.interrupt).predictions
    return {
        "layers": len(seen.rank),
        "token": _name(access, seen.followed),
        "p": percent(seen.p[-1]),
        "rank": int(seen.rank[0]),
        "lead": seen.leads_from or 0,
    }


def _softmax(access: ModelAccess, reply: Reply) -> Figures:
    odds = reply.records[0].odds
    figures: Figures = {"vocabulary": odds.vocabulary, "rest": percent(1 - sum(c.p_model for c in odds.top[:2]))}
    for place, token in zip(("first", "second"), odds.top, strict=False):
        figures[place] = quoted(token.piece)
        figures[f"{place}_logit"] = signed(token.logit)
        figures[f"{place}_p"] = percent(token.p_model)
    return figures


def _sampling(access: ModelAccess, reply: Reply, low: float, high: float) -> Figures:
    logits, leader, usual = access.logits_after(reply.prompt.ids), reply.records[0].odds.top[0], Sampling()
    figures: Figures = {"token": quoted(leader.piece), "p": percent(leader.p_model), "top_p": f"{usual.top_p:g}"}
    for name, temperature in (("low", low), ("high", high)):
        shaped = distribute(logits, replace(usual, temperature=temperature))
        figures[name] = f"{temperature:g}"
        figures[f"{name}_p"] = percent(shaped.p_sampled[leader.id])
        figures[f"{name}_kept"] = len(shaped.kept)
    return figures


def _loop(access: ModelAccess, reply: Reply) -> Figures:
    assert reply.ending
    first, last = reply.records[0].chosen, reply.records[-1].chosen
    return {
        "turns": len(reply.ids),
        "id": str(first.id),
        "bytes": first.piece.hex(" ").upper(),
        "first": quoted(first.piece),
        "ending": reply.ending.reason,
        "last": quoted(last.piece),
        "last_p": percent(last.p_model),
    }


def _prompts(access: ModelAccess, reply: Reply, first: str, second: str) -> Figures:
    model = access.model

    def after(text: str) -> Logits:
        return access.logits_after(
            (fit_chat(model, [Message("user", text)]) if model.template else fit_raw(model, text)).ids
        )

    one, other = scoring.contrast(after(first), after(second), _CONTENDERS).sides
    riser, before = max(zip(other.top, other.p_other, strict=True), key=lambda pair: pair[0].p - pair[1])
    return {
        "first": _name(access, one.top[0].id),
        "first_p": percent(one.top[0].p),
        "first_after": percent(one.p_other[0]),
        "riser": _name(access, riser.id),
        "riser_p": percent(before),
        "riser_after": percent(riser.p),
        "gain": "same" if riser.id == one.top[0].id else "other",
    }


def _truth(access: ModelAccess, reply: Reply, start: str, true: str, false: str) -> Figures:
    plan = scoring.continuations(access.model.tokenizer, start, true, false)
    right, wrong = (
        scoring.total(scoring.scores(access.scratch(ids), ids, plan.start, access.interrupt)) for ids in plan.texts
    )
    return {
        "true": percent(math.exp(right)),
        "false": percent(math.exp(wrong)),
        "likelier": "true" if right > wrong else "false",
    }


def _cost(access: ModelAccess, reply: Reply) -> Findings:
    # A step costs the same whatever the tokens are, so the chat is simply repeated until the small cache is full.
    length, context = access.model.decoder.scratch.context - 1, access.model.info.context
    decoder = access.scratch(list(islice(cycle(reply.prompt.ids), length)))
    costs = cost.measure(decoder, access.interrupt)
    figures: Figures = {
        "short_time": f"{costs[0].seconds * 1000:,.1f}\xa0ms",
        "long_time": f"{costs[-1].seconds * 1000:,.1f}\xa0ms",
        "trend": "rising" if all(a.seconds < b.seconds for a, b in pairwise(costs)) else "uneven",
        "long": costs[-1].length,
        "context": context,
        "full_cache": size_text(cost.cache_bytes(decoder, context)).replace(" ", "\xa0"),
    }
    return Findings(figures, costs)


def _name(access: ModelAccess, token: int) -> str:
    return quoted(access.model.tokenizer.piece(token))


FIGURES: dict[str, Callable[..., Figures | Findings]] = {
    "tokens": _tokens,
    "training": _training,
    "template": _template,
    "neighbours": _neighbours,
    "attention": _attention,
    "layers": _layers,
    "softmax": _softmax,
    "sampling": _sampling,
    "loop": _loop,
    "prompts": _prompts,
    "truth": _truth,
    "cost": _cost,
}
