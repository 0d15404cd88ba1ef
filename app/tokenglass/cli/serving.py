"""The model that a command runs, behind the same service as the window's."""

import contextlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import TypeVar

from tokenglass.api.inspections import text_ids
from tokenglass.api.loading import loaded
from tokenglass.cli.changes import given_changes
from tokenglass.cli.inputs import chosen_model
from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import Model
from tokenglass.model.loading import ModelChoice
from tokenglass.service.blocking import call, serve
from tokenglass.service.service import Service
from tokenglass.terminal import ProgressLine, warn
from tokenglass.text.tokenizer import Tokenizer

T = TypeVar("T")


@contextlib.contextmanager
def serving(choice: ModelChoice) -> Iterator[tuple[Service, Model]]:
    model = loaded(choice)
    with contextlib.closing(serve(choice, model)) as service:
        yield service, model


def readable_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    """The tokens of a raw text, with a warning about any character that the tokenizer drops."""
    warn(tokenizer.warning(text))
    return text_ids(tokenizer, text)


def inspected(arguments: Namespace, work: Callable[[ModelAccess], T]) -> tuple[T, Model]:
    """The result of `work` on the model that the flags name, with their changes."""
    changes = given_changes(arguments)
    with serving(chosen_model(arguments)) as (service, model), ProgressLine() as progress:
        return call(service, lambda access: work(access.under(changes)), progress), model
