"""Answers /v1/embeddings, with the model that finds passages in documents."""

import base64
from collections.abc import Generator
from typing import Any

from tokenglass.documents.embedder import DIMENSIONS, MAX_TOKENS
from tokenglass.documents.retriever import shared_retriever
from tokenglass.engine.interrupt import Interrupt
from tokenglass.library import embedding_model
from tokenglass.server.models import EMBEDDING_NAMES, not_found
from tokenglass.server.parameters import Embeddings, read
from tokenglass.server.refusals import Refusal, unsupported


def embeddings_order(body: dict[str, Any]) -> Embeddings:
    order = read(body, Embeddings)
    if order.model and order.model.lower() not in EMBEDDING_NAMES:
        raise not_found(order.model, [embedding_model.NAME])
    if order.dimensions not in (None, DIMENSIONS):
        raise unsupported("dimensions", f"This model's vectors have {DIMENSIONS}.")
    return order


def embed(order: Embeddings, interrupt: Interrupt) -> Generator[dict[str, Any] | None, None, None]:
    """None after each step, and then the response."""
    if not (embedder := shared_retriever().embedder()):
        message = (
            f"{embedding_model.TITLE} is not installed. Download it in Settings, or start `tokenglass serve` online."
        )
        raise Refusal(message, "model", "model_not_found", 404)
    texts, tokens, data = [order.input] if isinstance(order.input, str) else order.input, 0, []
    for index, text in enumerate(texts):
        if not text:
            raise Refusal(f"Input {index} is empty.", "input")
        if (length := embedder.length(text)) > MAX_TOKENS:
            message = f"Input {index} has {length:,} tokens, and this model reads {MAX_TOKENS}. Split it."
            raise Refusal(message, "input", "context_length_exceeded")
        tokens += length
        yield None
    for index, text in enumerate(texts):
        interrupt.check()
        vector = embedder.embed(text).astype("<f4")
        written = base64.b64encode(vector.tobytes()).decode() if order.encoding_format == "base64" else vector.tolist()
        data.append({"object": "embedding", "index": index, "embedding": written})
        yield None
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    yield {"object": "list", "model": embedding_model.NAME, "data": data, "usage": usage}
