"""`inspect layers`: what the model would predict after each layer."""

from argparse import ArgumentParser, Namespace
from typing import Any

from tokenglass.cli.inputs import given_text
from tokenglass.cli.inspection.whole_text import read_whole, text_ids
from tokenglass.cli.loading import ready_model
from tokenglass.cli.output import print_json
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.insight.layers import LISTED, LayerTrace, trace
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.text.tokenizer import Tokenizer

_MOST_LISTED = 1000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--position", type=int, metavar="I", help="the token being read, from 0; default: the last")
    parser.add_argument("--top", type=int, default=LISTED, metavar="N", help="tokens listed; default %(default)s")


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    if not 1 <= arguments.top <= _MOST_LISTED:
        raise InputError(f"--top must be a whole number from 1 to {_MOST_LISTED:,}, not {arguments.top}.")
    model = ready_model(arguments)
    ids = text_ids(model, text)
    position = len(ids) - 1 if arguments.position is None else arguments.position
    if not 0 <= position < len(ids):
        raise InputError(f"Position {position:,} is outside the text, whose positions are 0 to {len(ids) - 1:,}.")
    read_whole(model.decoder, ids[: position + 1])
    passage = trace(model.decoder, position, Interrupt(), listed=arguments.top)
    if arguments.json:
        print_json({"ids": ids, "position": position, "layers": _layers(passage, model.tokenizer)})
    else:
        _print_table(passage, model.tokenizer, ids[position], position)


def _layers(passage: LayerTrace, tokenizer: Tokenizer) -> list[dict[str, Any]]:
    seen, moved = passage.predictions, passage.movement
    return [
        {
            "top": [
                {"id": token, "text": piece_text(tokenizer.piece(token)), "p": p}
                for token, p in zip(seen.top[layer].tolist(), seen.top_p[layer].tolist(), strict=True)
            ],
            "final": {"id": seen.followed, "rank": int(seen.rank[layer]), "p": float(seen.p[layer])},
            "moved": dict(zip(("attention", "feed_forward"), moved.distance[layer].tolist(), strict=True)),
            "length": float(moved.length[layer + 1]),
        }
        for layer in range(len(seen.top))
    ]


def _print_table(passage: LayerTrace, tokenizer: Tokenizer, token: int, position: int) -> None:
    def name(token: int) -> str:
        return piece_label(tokenizer.piece(token))

    seen = passage.predictions
    print(f"After «{name(token)}» at position {position:,}, the model's likeliest token is «{name(seen.followed)}».")
    print("RANK and P are that token's after each layer.\n")
    print(f"{'LAYER':>5}  {'RANK':>7}  {'P':>7}  LIKELIEST")
    for layer, (tokens, chances) in enumerate(zip(seen.top.tolist(), seen.top_p.tolist(), strict=True)):
        top = "  ".join(f"{name(token)} {p:.1%}" for token, p in zip(tokens, chances, strict=True))
        print(f"{layer:>5}  {seen.rank[layer]:>7,}  {seen.p[layer]:>7.2%}  {top}")
