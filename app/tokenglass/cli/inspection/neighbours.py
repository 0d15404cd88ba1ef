"""`inspect neighbours`: the tokens whose embeddings point the same way as a word or a sum of words."""

from argparse import ArgumentParser, Namespace
from typing import Any

from tokenglass.cli.inputs import given_text
from tokenglass.cli.loading import ready_model
from tokenglass.cli.output import print_json, warn
from tokenglass.errors import InputError
from tokenglass.insight.embeddings import LISTED, Embeddings, Neighbour
from tokenglass.insight.expression import EXAMPLE, split_note
from tokenglass.text.pieces import piece_label, piece_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--top", type=int, default=LISTED, metavar="N", help="neighbours listed; default %(default)s")
    parser.epilog = (
        f"TEXT is a word or a sum, such as '{EXAMPLE}'. A word is looked up with a space before it, "
        '"text" in quotation marks exactly as it is, and #42 by its ID.'
    )


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    if arguments.top < 1:
        raise InputError(f"--top must be at least 1, not {arguments.top}.")
    model = ready_model(arguments)
    found = Embeddings(model.graph_file, model.tokenizer).neighbours(text, arguments.top)
    warn(split_note(found.terms))
    if arguments.json:
        print_json({"neighbours": [*map(_fields, found.neighbours)], "left_out": [*map(_fields, found.inputs)]})
        return
    print(f"{'ID':>7}  COSINE  TOKEN")
    for neighbour in found.neighbours:
        print(_line(neighbour))
    print("Left out, as the expression's own tokens:")
    for neighbour in found.inputs:
        print(_line(neighbour))


def _fields(neighbour: Neighbour) -> dict[str, Any]:
    return {"id": neighbour.token.id, "text": piece_text(neighbour.token.piece), "cosine": neighbour.cosine}


def _line(neighbour: Neighbour) -> str:
    return f"{neighbour.token.id:>7}  {neighbour.cosine:6.3f}  {piece_label(neighbour.token.piece)}"
