"""`inspect attention`: where one token of a text looks, in every layer and head."""

from argparse import Namespace
from collections.abc import Sequence

from tokenglass.api import inspections
from tokenglass.api.records import Attention
from tokenglass.cli.inputs import given_text
from tokenglass.cli.output import print_json
from tokenglass.cli.serving import inspected, readable_ids
from tokenglass.errors import InputError
from tokenglass.insight.attention import leaders, read_architecture
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_label

_LISTED_TOKENS, _BAR = 20, 30


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    if arguments.json and (arguments.layer, arguments.head) != (None, None):
        raise InputError("--json prints every layer and head. Leave out --layer and --head.")

    def look(access: ModelAccess) -> Attention:
        architecture = read_architecture(access.model.decoder, access.model.folder)
        _check("layer", arguments.layer, architecture.layers)
        _check("head", arguments.head, architecture.heads)
        return inspections.attention(access, readable_ids(access.model.tokenizer, text), arguments.position)

    found, model = inspected(arguments, look)
    if arguments.json:
        print_json(found)
    else:
        _print_row(found, model.tokenizer.pieces(found.ids), arguments.layer, arguments.head)


def _check(name: str, value: int | None, count: int) -> None:
    if value is not None and not 0 <= value < count:
        raise InputError(f"This model has no {name} {value:,}. Give a --{name} from 0 to {count - 1:,}.")


def _print_row(row: Attention, pieces: Sequence[bytes], layer: int | None, head: int | None) -> None:
    by_layer = row.weights.mean(axis=1) if head is None else row.weights[:, head]
    weights = by_layer.mean(axis=0) if layer is None else by_layer[layer]
    layers = "mean of all layers" if layer is None else f"layer {layer}"
    heads = "mean of all heads" if head is None else f"head {head}"
    print(f"Where «{piece_label(pieces[row.position])}» at position {row.position:,} looks ({layers}, {heads})\n")
    print(f"{'position':>8}  {'token':<18}{'weight':>7}  {'':<{_BAR}}  strongest head")
    listed = sorted(leaders(weights, _LISTED_TOKENS))
    for key in listed:
        given = row.weights[:, :, key]
        (best_layer, best_head), most = divmod(given.argmax(), given.shape[1]), given.max()
        bar = "#" * round(float(weights[key]) * _BAR)
        print(
            f"{key:>8}  {piece_label(pieces[key]):<18}{weights[key]:>7.1%}  {bar:<{_BAR}}"
            f"  layer {best_layer}, head {best_head}: {most:.1%}"
        )
    if others := len(weights) - len(listed):
        print(f"{'':>8}  {f'{others:,} more':<18}{max(1 - weights[listed].sum(), 0):>7.1%}")
