"""`tokenize` and `template`, which need only a model's tokenizer files."""

from argparse import Namespace
from pathlib import Path

from tokenglass.api import inspections
from tokenglass.api.attachments import nodes_of, read_files, template_prompt
from tokenglass.chat.context import NoTemplateError, think_notice
from tokenglass.chat.documents import Allowance
from tokenglass.chat.turn import MAX_COUNT
from tokenglass.cli.inputs import given_messages, given_text, given_think
from tokenglass.cli.output import print_json
from tokenglass.library import store
from tokenglass.library.defaults import command_source
from tokenglass.terminal import ProgressLine, warn
from tokenglass.text.pieces import piece_label
from tokenglass.text.template import Variables, read_template
from tokenglass.text.tokenizer import Tokenizer


def tokenize(arguments: Namespace) -> None:
    text = given_text(arguments)
    tokenizer = Tokenizer(_text_folder(arguments))
    tokens = inspections.tokens(tokenizer, text)
    warn(tokenizer.warning(text))
    if arguments.json:
        print_json(tokens)
        return
    for token, piece in zip(tokens.ids, tokenizer.pieces(tokens.ids), strict=True):
        print(f"{token:>7}  {piece_label(piece)}")


def template(arguments: Namespace) -> None:
    nodes = nodes_of(given_messages(arguments), read_files(arguments.attach, arguments.encoding, warn))
    folder = _text_folder(arguments)
    tokenizer, chat_template = Tokenizer(folder), read_template(folder)
    if chat_template is None:
        raise NoTemplateError
    warn(think_notice(chat_template, given_think(arguments)))
    room = Allowance(tokenizer, arguments.context or MAX_COUNT)
    prompt = template_prompt(nodes, chat_template, room, Variables(given_think(arguments)), warn)
    warn(tokenizer.warning(prompt.text))
    if arguments.json:
        passages = {"passages": prompt.reading.passages} if prompt.reading.passages else {}
        print_json({"text": prompt.text, "ids": prompt.ids, **passages})
    else:
        print(prompt.text, end="")


def _text_folder(arguments: Namespace) -> Path:
    with ProgressLine() as progress:
        return store.text_folder(command_source(arguments.model), progress)
