"""Token records and prompts as compact bytes, with every number exact. Part of the database's format."""

import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import astuple
from itertools import islice
from typing import Any

import numpy as np

from tokenglass.engine.records import Candidate, Odds, RuledOut, TokenRecord
from tokenglass.engine.sampler import Cut, Sampling
from tokenglass.storage.documents import parse_reading, reading_json
from tokenglass.text.prompt import Prompt, Segment

_CUTS: tuple[Cut | None, ...] = (None, "greedy", "top-k", "top-p", "min-p", "schema")
_WORD = struct.Struct("<I")
# The token's index in the header, its rank, logit, p_model and p_sampled.
_CANDIDATE = np.dtype("<u4, <u4, <f8, <f8, <f8")
# The sampling's index in the header, the number of listed candidates, kept, cut, vocabulary, entropy and forced.
_STEP = np.dtype("<u4, <u4, <u4, u1, <u4, <f8, ?")
_INDEX = np.dtype("<u4")

_Tokens = dict[tuple[int, bytes], int]


def pack_ids(ids: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(ids)}I", *ids)


def unpack_ids(packed: bytes) -> list[int]:
    return list(struct.unpack(f"<{len(packed) // _WORD.size}I", packed))


def pack_records(records: Sequence[TokenRecord]) -> bytes:
    tokens: _Tokens = {}
    samplings: dict[Sampling, int] = {}
    steps, candidates = [], []
    for record in records:
        odds = record.odds
        sampling, cut = samplings.setdefault(odds.sampling, len(samplings)), _CUTS.index(odds.cut)
        steps.append((sampling, len(odds.top), odds.kept, cut, odds.vocabulary, odds.entropy, record.forced))
        candidates += [
            (tokens.setdefault((one.id, one.piece), len(tokens)), one.rank, one.logit, one.p_model, one.p_sampled)
            for one in (record.chosen, *odds.top)
        ]
    header: dict[str, Any] = {"texts": [record.text for record in records], "samplings": list(map(astuple, samplings))}
    if any(record.odds.ruled_out for record in records):
        header["ruled_out"] = [record.odds.ruled_out and astuple(record.odds.ruled_out) for record in records]
    return _seal(header, tokens, _planes(steps, _STEP) + _planes(candidates, _CANDIDATE))


def unpack_records(packed: bytes) -> list[TokenRecord]:
    header, tokens, body = _unseal(packed)
    samplings = [Sampling(*values) for values in header["samplings"]]
    split = len(header["texts"]) * _STEP.itemsize
    candidates = (Candidate(*tokens[row[0]], *row[1:]) for row in _rows(body[split:], _CANDIDATE))
    records = []
    constrained = header.get("ruled_out") or [None] * len(header["texts"])
    for text, step, out in zip(header["texts"], _rows(body[:split], _STEP), constrained, strict=True):
        sampling, listed, kept, cut, vocabulary, entropy, forced = step
        chosen, *top = islice(candidates, 1 + listed)
        ruled_out = out and RuledOut(out[0], out[1], tuple(out[2]))
        odds = Odds(samplings[sampling], tuple(top), kept, _CUTS[cut], vocabulary, entropy, ruled_out)
        records.append(TokenRecord(chosen, text, odds, forced))
    return records


def pack_prompt(prompt: Prompt) -> bytes:
    tokens: _Tokens = {}
    order = [tokens.setdefault(token, len(tokens)) for token in zip(prompt.ids, prompt.pieces, strict=True)]
    segments = [(segment.origin, segment.text) for segment in prompt.segments]
    header = {"segments": segments, "system_merged": prompt.system_merged, "dropped": prompt.dropped}
    return _seal(header | {"left_out": prompt.left_out} | reading_json(prompt.reading), tokens, _planes(order, _INDEX))


def unpack_prompt(packed: bytes) -> Prompt:
    header, tokens, body = _unseal(packed)
    order = [tokens[index] for index in _rows(body, _INDEX)]
    return Prompt(
        tuple(Segment(*segment) for segment in header["segments"]),
        tuple(token for token, _ in order),
        tuple(piece for _, piece in order),
        header["system_merged"],
        header["dropped"],
        tuple(header.get("left_out", ())),
        parse_reading(header.get("reading", {})),
    )


def is_intact(packed: bytes) -> bool:
    """Far quicker than unpacking. SQLite itself does not notice a changed byte inside a value."""
    return packed[: _WORD.size] == _WORD.pack(zlib.crc32(memoryview(packed)[_WORD.size :]))


def _seal(header: dict[str, Any], tokens: _Tokens, body: bytes) -> bytes:
    # Latin-1 maps bytes to characters one to one, which lets JSON carry half a character.
    table = {"ids": [token for token, _ in tokens], "pieces": [piece.decode("latin-1") for _, piece in tokens]}
    head = json.dumps(header | table, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass")
    compressed = zlib.compress(_WORD.pack(len(head)) + head + body)
    return _WORD.pack(zlib.crc32(compressed)) + compressed


def _unseal(packed: bytes) -> tuple[dict[str, Any], list[tuple[int, bytes]], bytes]:
    data = zlib.decompress(packed[_WORD.size :])
    end = _WORD.size + _WORD.unpack_from(data)[0]
    header = json.loads(data[_WORD.size : end].decode(errors="surrogatepass"))
    pieces = (piece.encode("latin-1") for piece in header["pieces"])
    return header, list(zip(header["ids"], pieces, strict=True)), data[end:]


def _planes(rows: Sequence[Any], layout: np.dtype[Any]) -> bytes:
    """Every row's first byte, then every second byte, and so on: exponents and zeros then lie together and compress."""
    return np.array(rows, layout).view(np.uint8).reshape(-1, layout.itemsize).T.tobytes()


def _rows(planes: bytes, layout: np.dtype[Any]) -> list[Any]:
    interleaved = np.frombuffer(planes, np.uint8).reshape(layout.itemsize, -1).T.tobytes()
    return list(np.frombuffer(interleaved, layout).tolist())
