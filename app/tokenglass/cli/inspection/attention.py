"""`inspect attention`: where one token of a text looks, in every layer and head."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from tokenglass.cli.inputs import given_text
from tokenglass.cli.inspection.whole_text import read_whole, text_ids
from tokenglass.cli.loading import ready_model
from tokenglass.cli.output import print_json
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.insight.attention import Row, attention_row, leaders, read_architecture, select
from tokenglass.text.pieces import piece_label

_LISTED_TOKENS, _BAR = 20, 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--position", type=int, metavar="I", help="the token that looks, from 0 (default: the last)")
    parser.add_argument("--layer", type=int, metavar="L", help="list one layer instead of the mean (not with --json)")
    parser.add_argument("--head", type=int, metavar="H", help="list one head instead of the mean (not with --json)")


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    if arguments.json and (arguments.layer, arguments.head) != (None, None):
        raise InputError("--json prints every layer and head. Leave out --layer and --head.")
    model = ready_model(arguments)
    architecture = read_architecture(model.decoder, model.folder)
    ids = text_ids(model, text)
    position = len(ids) - 1 if arguments.position is None else arguments.position
    _check("--position", position, len(ids), "This text")
    _check("--layer", arguments.layer, architecture.layers, "This model")
    _check("--head", arguments.head, architecture.heads, "This model")

    read_whole(model.decoder, ids[: position + 1])  # Later tokens cannot change the answer.
    row = attention_row(model.decoder, architecture, position, Interrupt())
    if arguments.json:
        print_json({"ids": ids, "position": position, "weights": row.weights.tolist()})
    else:
        _print_row(row, model.tokenizer.pieces(ids), arguments.layer, arguments.head)


def _check(flag: str, value: int | None, count: int, owner: str) -> None:
    if value is not None and not 0 <= value < count:
        raise InputError(f"{owner} has no {flag[2:]} {value:,}. Give a {flag} from 0 to {count - 1:,}.")


def _print_row(row: Row, pieces: Sequence[bytes], layer: int | None, head: int | None) -> None:
    weights = select(row.table, layer, head)
    layers = "mean of all layers" if layer is None else f"layer {layer}"
    heads = "mean of all heads" if head is None else f"head {head}"
    print(f"Where «{piece_label(pieces[row.position])}» at position {row.position:,} looks ({layers}, {heads})\n")
    print(f"{'position':>8}  {'token':<18}{'weight':>7}  {'':<{_BAR}}  strongest head")
    listed = sorted(leaders(weights, _LISTED_TOKENS))
    for key in listed:
        best_layer, best_head, most = row.ranked_heads(key)[0]
        bar = "#" * round(float(weights[key]) * _BAR)
        print(
            f"{key:>8}  {piece_label(pieces[key]):<18}{weights[key]:>7.1%}  {bar:<{_BAR}}"
            f"  layer {best_layer}, head {best_head}: {most:.1%}"
        )
    if others := len(weights) - len(listed):
        print(f"{'':>8}  {f'{others:,} more':<18}{max(1 - weights[listed].sum(), 0):>7.1%}")
