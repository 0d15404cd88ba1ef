"""What the window says about a request."""

import time

from tokenglass.server.exchange import Exchange, Parting
from tokenglass.text.pieces import piece_label
from tokenglass.ui.widgets.wording import counted


def title(exchange: Exchange) -> str:
    """Its last question, since a client sends the earlier ones again each time."""
    nodes = exchange.conversation.path() if exchange.conversation else []
    asked = next((node.text for node in reversed(nodes) if node.role == "user"), "")
    return " ".join(asked[:200].split()) or exchange.route


def clock(exchange: Exchange) -> str:
    return time.strftime("%H:%M:%S", time.localtime(exchange.received))


def summary(exchange: Exchange) -> str:
    waited = f" · waited {exchange.waited:,.1f} s" if exchange.waited and exchange.waited >= 0.05 else ""
    return f"{exchange.client} · {clock(exchange)} · {exchange.outcome}{waited}"


def cache_text(parting: Parting) -> str:
    if not (parting.matched or parting.cached):
        return "The cache was empty, so the whole prompt was read."
    matched = f"{counted(parting.matched, 'token')} matched the cache"
    if not parting.asked:
        return f"All {matched}."
    if not parting.cached:
        return f"{matched}, which was all that it held."
    after = f"After «…{_shown(parting.before)}» it" if parting.before else "It"
    return f"{matched}. {after} had «{_shown(parting.cached)}…», and this prompt has «{_shown(parting.asked)}…»."


def _shown(text: str) -> str:
    return "".join(character if character == " " else piece_label(character.encode()) for character in text[:120])
