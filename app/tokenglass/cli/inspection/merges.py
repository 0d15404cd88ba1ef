"""`inspect merges`, which needs only a model's tokenizer files."""

from argparse import Namespace

from tokenglass.api import inspections
from tokenglass.cli.inputs import given_text
from tokenglass.cli.output import print_json
from tokenglass.insight.merges import trace_merges
from tokenglass.library import store
from tokenglass.library.defaults import command_source
from tokenglass.terminal import ProgressLine, warn
from tokenglass.text.pieces import piece_label
from tokenglass.text.tokenizer import Tokenizer


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    with ProgressLine() as progress:
        tokenizer = Tokenizer(store.text_folder(command_source(arguments.model), progress))
    warn(tokenizer.warning(text))
    trace = trace_merges(tokenizer, tokenizer.encode_raw(text) if text else [])
    if arguments.json:
        print_json(inspections.merges(trace))
        return
    names = ["start", *("whole" if merge.rank is None else str(merge.rank) for merge in trace.merges)]
    print(f"{'RANK':>7}  PIECES")
    for name, pieces in zip(names, trace.steps(), strict=True):
        print(f"{name:>7}  {' '.join(map(piece_label, pieces))}")
    print(f"{'IDs':>7}  {' '.join(map(str, trace.ids))}")
