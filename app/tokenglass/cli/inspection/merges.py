"""`inspect merges`, which needs only a model's tokenizer files."""

from argparse import ArgumentParser, Namespace

from tokenglass.cli.inputs import given_text
from tokenglass.cli.output import ProgressLine, print_json, warn
from tokenglass.insight.merges import trace_merges
from tokenglass.library import store
from tokenglass.library.source import resolve
from tokenglass.text.pieces import piece_label, piece_text
from tokenglass.text.tokenizer import Tokenizer


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "A word within a sentence starts with a space, and often has other tokens: try ' word' too."


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    with ProgressLine() as progress:
        tokenizer = Tokenizer(store.text_folder(resolve(arguments.model), progress))
    warn(tokenizer.warning(text))
    replayed = trace_merges(tokenizer, tokenizer.encode_raw(text) if text else [])
    ranks = [merge.rank for merge in replayed.merges]
    if arguments.json:
        steps = [[piece_text(piece) for piece in pieces] for pieces in replayed.steps()]
        print_json({"steps": steps, "ranks": ranks, "ids": replayed.ids})
        return
    names = ["start", *("whole" if rank is None else str(rank) for rank in ranks)]
    print(f"{'RANK':>7}  PIECES")
    for name, pieces in zip(names, replayed.steps(), strict=True):
        print(f"{name:>7}  {' '.join(map(piece_label, pieces))}")
    print(f"{'IDs':>7}  {' '.join(map(str, replayed.ids))}")
