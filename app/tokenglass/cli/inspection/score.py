"""`inspect score`: the model's probability for each token of a text."""

import contextlib
import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tokenglass.cli.inputs import given_text
from tokenglass.cli.inspection.whole_text import read_whole, text_ids
from tokenglass.cli.loading import ready_model
from tokenglass.cli.output import ProgressLine, print_json
from tokenglass.engine.decoder import Decoder
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import InputError
from tokenglass.insight.scoring import Score, logits_after, score_of, total
from tokenglass.progress import Progress
from tokenglass.text.pieces import piece_label
from tokenglass.text.tokenizer import Tokenizer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--logits", type=Path, metavar="F.npy", help="save the logits after each token: float32 [tokens, vocabulary]"
    )


def run(arguments: Namespace) -> None:
    text = given_text(arguments)
    model = ready_model(arguments)
    ids = text_ids(model, text)
    read_whole(model.decoder, ids)
    with _array_file(arguments.logits, (len(ids), model.decoder.vocabulary)) as file:
        scored = _score(model.decoder, ids, file)
    if arguments.json:
        p_model, ranks = [score.p for score in scored], [score.rank for score in scored]
        print_json({"ids": ids, "p_model": [None, *p_model], "rank": [None, *ranks], "log_p": total(scored)})
    else:
        _print_table(model.tokenizer, ids[0], scored)


def _score(decoder: Decoder, ids: Sequence[int], file: BinaryIO | None) -> list[Score]:
    scored = []
    with ProgressLine() as progress:
        for following, logits in enumerate(logits_after(decoder, range(len(ids)), Interrupt()), 1):
            progress(Progress("prefill", following, len(ids)))
            if file:
                file.write(logits.astype("<f4").tobytes())
            if following < len(ids):
                scored.append(score_of(logits, ids[following]))
    return scored


@contextlib.contextmanager
def _array_file(path: Path | None, shape: tuple[int, int]) -> Iterator[BinaryIO | None]:
    """A .npy file that takes its rows one by one."""
    if path is None:
        yield None
        return
    try:
        file = path.open("wb")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Give --logits another place.") from error
    try:
        with file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            yield file
    except BaseException:
        if path.is_file() and not path.is_symlink():  # Its header promises rows that it does not have.
            path.unlink()
        raise


def _print_table(tokenizer: Tokenizer, first: int, scored: Sequence[Score]) -> None:
    print(f"{'POSITION':>8}  {'ID':>7}  {'P':>9}  {'RANK':>7}  TOKEN")
    print(f"{0:>8}  {first:>7}  {'-':>9}  {'-':>7}  {piece_label(tokenizer.piece(first))}")
    for position, score in enumerate(scored, 1):
        chance = f"{score.p:.2%}" if score.p >= 1e-4 else f"{100 * score.p:.1e}%"
        print(f"{position:>8}  {score.id:>7}  {chance:>9}  {score.rank:>7,}  {piece_label(tokenizer.piece(score.id))}")
    if scored:
        log_p = total(scored)
        print(
            f"\nAfter the first token: log probability {log_p:,.2f}, perplexity {math.exp(-log_p / len(scored)):,.2f}"
        )
