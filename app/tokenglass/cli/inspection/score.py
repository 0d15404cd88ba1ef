"""`inspect score`: the model's probability for each token of a text."""

import contextlib
import math
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tokenglass.api import inspections
from tokenglass.api.records import Scores
from tokenglass.cli.inputs import given_text
from tokenglass.cli.output import print_json
from tokenglass.cli.serving import inspected, readable_ids
from tokenglass.errors import InputError
from tokenglass.model.access import ModelAccess
from tokenglass.text.pieces import piece_label
from tokenglass.text.tokenizer import Tokenizer


def run(arguments: Namespace) -> None:
    text = given_text(arguments)

    def look(access: ModelAccess) -> Scores:
        ids = readable_ids(access.model.tokenizer, text)
        access.check_fits(ids)  # Before a file of that name is replaced.
        with _array_file(arguments.logits, (len(ids), access.model.decoder.vocabulary)) as file:
            return inspections.score(
                access, ids, (lambda row: file.write(row.astype("<f4").tobytes())) if file else None
            )

    scores, model = inspected(arguments, look)
    if arguments.json:
        p_model, rank = ([None, *values[1:].tolist()] for values in (scores.p_model, scores.rank))
        print_json({"ids": scores.ids, "p_model": p_model, "rank": rank, "log_p": scores.log_p})
    else:
        _print_table(model.tokenizer, scores)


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


def _print_table(tokenizer: Tokenizer, scores: Scores) -> None:
    print(f"{'POSITION':>8}  {'ID':>7}  {'P':>9}  {'RANK':>7}  TOKEN")
    for position, (token, p, rank) in enumerate(zip(scores.ids, scores.p_model, scores.rank, strict=True)):
        chance = "-" if not position else f"{p:.2%}" if p >= 1e-4 else f"{100 * p:.1e}%"
        place = f"{rank:,}" if position else "-"
        print(f"{position:>8}  {token:>7}  {chance:>9}  {place:>7}  {piece_label(tokenizer.piece(token))}")
    if scored := len(scores.ids) - 1:
        perplexity = math.exp(-scores.log_p / scored)
        print(f"\nAfter the first token: log probability {scores.log_p:,.2f}, perplexity {perplexity:,.2f}")
