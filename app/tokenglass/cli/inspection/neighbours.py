"""`inspect neighbours`: the tokens whose embeddings point the same way as a word or a sum of words."""

from argparse import Namespace

from tokenglass.api import inspections
from tokenglass.api.loading import loaded
from tokenglass.cli.inputs import chosen_model, given_text
from tokenglass.cli.output import print_json
from tokenglass.insight.embeddings import Embeddings, Neighbour
from tokenglass.insight.expression import split_note
from tokenglass.terminal import warn
from tokenglass.text.pieces import piece_label


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    inspections.check_top(arguments.top)
    model = loaded(chosen_model(arguments))
    found = Embeddings(model.graph_file, model.tokenizer).neighbours(text, arguments.top)
    warn(split_note(found.terms))
    if arguments.json:
        listed = inspections.neighbours(found)
        print_json({"neighbours": listed.neighbours, "left_out": listed.left_out})
        return
    print(f"{'ID':>7}  COSINE  TOKEN")
    for neighbour in found.neighbours:
        print(_line(neighbour))
    print("Left out, as the expression's own tokens:")
    for neighbour in found.inputs:
        print(_line(neighbour))


def _line(neighbour: Neighbour) -> str:
    return f"{neighbour.token.id:>7}  {neighbour.cosine:6.3f}  {piece_label(neighbour.token.piece)}"
