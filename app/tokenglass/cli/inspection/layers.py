"""`inspect layers`: what the model would predict after each layer."""

from argparse import Namespace
from functools import partial

from tokenglass.api import inspections
from tokenglass.api.records import Layers
from tokenglass.cli.changes import given_changes
from tokenglass.cli.inputs import chosen_model, given_text
from tokenglass.cli.output import print_json
from tokenglass.cli.serving import readable_ids, serving
from tokenglass.service.blocking import call
from tokenglass.terminal import ProgressLine, warn
from tokenglass.text.pieces import piece_label
from tokenglass.text.tokenizer import Tokenizer


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    inspections.check_top(arguments.top, inspections.MOST_PREDICTIONS)
    changes, notices = given_changes(arguments), list[str]()
    with serving(chosen_model(arguments)) as (service, model), ProgressLine() as progress:
        look = partial(
            inspections.layers,
            ids=readable_ids(model.tokenizer, text),
            position=arguments.position,
            top=arguments.top,
            lens=arguments.lens,
            changes=changes,
            notify=notices.append,
        )
        found = call(service, look, progress)
    warn(" ".join(notices))
    if arguments.json:
        print_json({"ids": found.ids, "position": found.position, "layers": found.layers})
    else:
        _print_table(found, model.tokenizer, arguments.lens)


def _print_table(found: Layers, tokenizer: Tokenizer, lens: str) -> None:
    def name(token: int) -> str:
        return piece_label(tokenizer.piece(token))

    read, final = name(found.ids[found.position]), name(found.layers[-1].final.id)
    print(f"After «{read}» at position {found.position:,}, the model's likeliest token is «{final}».")
    fitted = " Every row but the last is read through a fitted lens." * (lens == "calibrated")
    print(f"RANK and P are that token's after each layer.{fitted}\n")
    print(f"{'LAYER':>5}  {'RANK':>7}  {'P':>7}  LIKELIEST")
    for index, layer in enumerate(found.layers):
        top = "  ".join(f"{name(token.id)} {token.p:.1%}" for token in layer.top)
        print(f"{index:>5}  {layer.final.rank:>7,}  {layer.final.p:>7.2%}  {top}")
