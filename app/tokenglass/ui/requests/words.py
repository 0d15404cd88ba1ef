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


def cache_lines(parting: Parting) -> list[str]:
    """How much was reused, and if the two went different ways, what each had there."""
    if not (parting.matched or parting.cached):
        return ["The cache was empty."]
    if not parting.asked:
        return [f"All {counted(parting.matched, 'token')} matched the cache."]
    if not parting.cached:
        return [f"{counted(parting.matched, 'token')} matched all that was cached."]
    return [
        f"{counted(parting.matched, 'token')} matched the cache. Then:",
        f"Cache: «{_shown(parting.cached)}…»",
        f"Prompt: «{_shown(parting.asked)}…»",
    ]


def _shown(text: str) -> str:
    return "".join(character if character == " " else piece_label(character.encode()) for character in text[:120])
