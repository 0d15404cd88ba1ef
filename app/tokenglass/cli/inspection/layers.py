"""`inspect layers`: what the model would predict after each layer."""

from argparse import Namespace

from tokenglass.api import inspections
from tokenglass.api.records import Layers
from tokenglass.cli.inputs import given_text
from tokenglass.cli.output import print_json
from tokenglass.cli.serving import inspected, readable_ids
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_label
from tokenglass.text.tokenizer import Tokenizer


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    inspections.check_top(arguments.top, inspections.MOST_PREDICTIONS)

    def look(access: ModelAccess) -> Layers:
        return inspections.layers(access, readable_ids(access.model.tokenizer, text), arguments.position, arguments.top)

    found, model = inspected(arguments, look)
    if arguments.json:
        print_json({"ids": found.ids, "position": found.position, "layers": found.layers})
    else:
        _print_table(found, model.tokenizer)


def _print_table(found: Layers, tokenizer: Tokenizer) -> None:
    def name(token: int) -> str:
        return piece_label(tokenizer.piece(token))

    read, final = name(found.ids[found.position]), name(found.layers[-1].final.id)
    print(f"After «{read}» at position {found.position:,}, the model's likeliest token is «{final}».")
    print("RANK and P are that token's after each layer.\n")
    print(f"{'LAYER':>5}  {'RANK':>7}  {'P':>7}  LIKELIEST")
    for index, layer in enumerate(found.layers):
        top = "  ".join(f"{name(token.id)} {token.p:.1%}" for token in layer.top)
        print(f"{index:>5}  {layer.final.rank:>7,}  {layer.final.p:>7.2%}  {top}")
