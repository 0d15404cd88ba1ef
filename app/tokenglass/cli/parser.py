"""The commands and their flags. docs/command-line.md describes them."""

import argparse
import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tokenglass import __version__
from tokenglass.engine.records import LISTED
from tokenglass.engine.sampler import Sampling
from tokenglass.insight import embeddings, layers
from tokenglass.insight.alternatives import CANDIDATES, LENGTH
from tokenglass.insight.expression import EXAMPLE
from tokenglass.library.folder import PRECISIONS
from tokenglass.model.loading import MAX_THREADS
from tokenglass.storage.server_settings import PORT

_DEFAULTS = {"model": None, "precision": "int8", "device": "auto", "threads": None, "context": None, "json": False}
_MESSAGES = 'a JSON list of {"role", "content"}, or - for standard input'
_ENCODING = "for text files whose encoding was guessed wrongly"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """`explicit` holds those of the shared flags that were given."""
    arguments = vars(build().parse_args(argv))
    return argparse.Namespace(**(_DEFAULTS | arguments), explicit=_DEFAULTS.keys() & arguments.keys())


def _command(name: str) -> Callable[[argparse.Namespace], object]:
    """A function as module:name, which is imported only if it runs, so that no command slows another's start."""
    return lambda arguments: pkgutil.resolve_name(f"tokenglass.cli.{name}")(arguments)


def build() -> argparse.ArgumentParser:
    shared = _shared_flags()
    parser = _Parser(
        prog="tokenglass",
        description="An offline chat that shows how each token is made. With no command, it opens the window.",
        parents=[shared],
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tokenglass {__version__}")
    parser.set_defaults(command=_command("window:open_window"))

    def add(group: "argparse._SubParsersAction[Any]", name: str, call: str, about: str) -> argparse.ArgumentParser:
        command: _Parser = group.add_parser(name, help=about, description=about, parents=[shared], allow_abbrev=False)
        command.set_defaults(command=_command(call))
        return command

    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    _run_flags(add(commands, "run", "run:run", "stream a reply"))
    _text_flags(add(commands, "tokenize", "text:tokenize", "show the tokens of raw text"))
    template = add(commands, "template", "text:template", "show the prompt that the chat template makes")
    _chat_flags(template)
    about = "look inside the model"
    subjects = commands.add_parser("inspect", help=about, description=about, parents=[shared])
    inspections = subjects.add_subparsers(metavar="WHAT", required=True)

    def inspection(name: str, about: str) -> argparse.ArgumentParser:
        command = add(inspections, name, f"inspection.{name}:run", about)
        if name not in ("sources", "heads"):
            _text_flags(command)
        if name not in ("neighbours", "merges"):  # These do not run the model.
            _change_flags(command)
        return command

    _inspection_flags(inspection)
    actions = add(commands, "chats", "chats:list_chats", "list, export or import chats").add_subparsers(
        metavar="ACTION"
    )
    add(actions, "list", "chats:list_chats", "list the saved chats, newest first")
    export = add(actions, "export", "chats:export_chat", "print a chat as JSON, with every branch and token record")
    export.add_argument("id", metavar="ID", help="as `chats list` shows it")
    export.add_argument("--markdown", action="store_true", help="the shown branch as Markdown, instead")
    export.add_argument(
        "--output", type=Path, metavar="F", help="write to a file; a name ending in .html gives a page for a browser"
    )
    add(actions, "export-all", "chats:export_all", "write every chat to one zip, which imports whole").add_argument(
        "file", type=Path, metavar="F", help="the zip to write"
    )
    add(actions, "import", "chats:import_chat", "add chats from Tokenglass or another program").add_argument(
        "file", type=Path, metavar="F", help="a JSON file, a zip or a folder of them, or - for standard input"
    )
    actions = add(commands, "models", "models:list_models", "list, install or remove models").add_subparsers(
        metavar="ACTION"
    )
    add(actions, "list", "models:list_models", "list the catalogue and what is installed")
    pull = add(actions, "pull", "models:pull", "download and convert a model, or repair a damaged one")
    pull.add_argument("name", nargs="?", metavar="M", help="as for --model")
    remove = add(actions, "remove", "models:remove", "delete a model's copies, or with --precision one of them")
    remove.add_argument("name", metavar="M", help="as for --model; your own folder is never deleted")
    _server_flags(add(commands, "serve", "server:serve", "answer OpenAI's API on this computer, with no window"))
    add(commands, "devices", "devices:list_devices", "list the devices that a model can run on")
    add(commands, "bench", "bench:bench", "measure this model's speed and memory on this machine")
    selftest = add(commands, "selftest", "window:selftest", "open the window, chat, and check the panels")
    selftest.add_argument("--screenshot", type=Path, metavar="F.png", help="save a picture of the window")
    return parser


def _shared_flags() -> _Parser:
    """These work before or after the command. Defaults come last, or a command's would overwrite a flag before it."""
    flags = _Parser(add_help=False, argument_default=argparse.SUPPRESS)
    flags.add_argument("--model", metavar="M", help="a catalogue name, a Hugging Face ID, a folder or a GGUF file")
    flags.add_argument("--precision", choices=list(PRECISIONS), metavar="P", help="int8 (default), int4 or fp32")
    flags.add_argument("--device", metavar="D", help="auto (default), cpu, webgpu, cuda, webgpu:N or cuda:N")
    flags.add_argument(
        "--threads", type=_count(MAX_THREADS), metavar="N", help="CPU threads (default: one for each fast core)"
    )
    flags.add_argument("--context", type=_count(10**6), metavar="N", help="use less than the model's whole context")
    flags.add_argument("--json", action="store_true", help="print JSON")
    return flags


def _text_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("text", nargs="?", metavar="TEXT", help="the text, or - for standard input")
    command.add_argument("--file", type=Path, metavar="F", help="read TEXT from a file")
    command.add_argument("--encoding", metavar="NAME", help=_ENCODING)


def _chat_flags(command: argparse.ArgumentParser) -> None:
    _text_flags(command)
    _template_flags(command)
    command.add_argument("--messages", metavar="F", help=_MESSAGES)
    about = "a PDF, DOCX, HTML, text or code file for the model to read; repeatable"
    command.add_argument("--attach", action="append", default=[], type=Path, metavar="F", help=about)


def _template_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--system", metavar="TEXT", help="the system message")
    command.add_argument(
        "--think", choices=("on", "off"), help="reason before answering; default: as the template has it"
    )


def _change_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("changing the model")
    about = "switch off a head (3.5), a feed-forward part (3.ff) or a layer (3); repeatable"
    group.add_argument("--off", action="append", default=[], metavar="PART", help=about)
    group.add_argument("--steer", type=Path, metavar="F", help='a JSON file: {"layer", "strength", "towards", "away"}')


def _run_flags(command: argparse.ArgumentParser) -> None:
    _chat_flags(command)
    command.add_argument("--raw", action="store_true", help="no template; special tokens are read as such")
    command.add_argument("--save", action="store_true", help="store the exchange as a chat, as it streams")
    command.add_argument("--replay", type=Path, metavar="F", help='generate a reply again, from "Copy as command"')
    # These have no defaults here, since a replay's own settings hold unless a flag is given.
    default = Sampling()
    group = command.add_argument_group("sampling")
    group.add_argument("--temperature", type=float, metavar="T", help=f"0 (greedy) to 2; default {default.temperature}")
    group.add_argument("--top-p", type=float, metavar="P", help=f"1 is off; default {default.top_p}")
    group.add_argument("--top-k", type=int, metavar="K", help="0 is off")
    group.add_argument("--min-p", type=float, metavar="P", help="0 is off")
    group.add_argument("--repeat-penalty", type=float, metavar="R", help="1 is off")
    group.add_argument("--seed", type=int, metavar="N", help="default: a new one for each reply")
    command.add_argument("--max-tokens", type=int, metavar="N", help="end the reply after N tokens")
    command.add_argument("--ignore-eos", action="store_true", help="go on past end tokens")
    command.add_argument("--top", type=int, default=LISTED, metavar="N", help="candidates listed; default %(default)s")
    command.add_argument("--no-draft", action="store_true", help="no speculative decoding")
    about = "end before this text, which is not in the reply; repeatable"
    command.add_argument("--stop", action="append", default=[], metavar="TEXT", help=about)
    command.add_argument("--schema", type=Path, metavar="F", help="make the reply JSON that fits this JSON Schema")
    _change_flags(command)


def _server_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--port", type=int, default=PORT, metavar="N", help="0 takes a free one; default %(default)s")
    command.add_argument("--key", metavar="K", help="demand this API key; default: $TOKENGLASS_API_KEY, or none")
    about = "accept a web origin, such as http://localhost:3000, or a host name; repeatable"
    command.add_argument("--allow", action="append", default=[], metavar="ORIGIN", help=about)


def _inspection_flags(add: Callable[[str, str], argparse.ArgumentParser]) -> None:
    add("score", "the probability of each token of a text").add_argument(
        "--logits", type=Path, metavar="F.npy", help="save the logits after each token: float32 [tokens, vocabulary]"
    )
    command = add("attention", "what one token attends to")
    command.add_argument("--position", type=int, metavar="I", help="the token that looks, from 0 (default: the last)")
    command.add_argument("--layer", type=int, metavar="L", help="list one layer instead of the mean (not with --json)")
    command.add_argument("--head", type=int, metavar="H", help="list one head instead of the mean (not with --json)")
    add("heads", "which heads look at the previous token, and which at what came next last time")
    command = add("layers", "the prediction after each layer")
    command.add_argument("--position", type=int, metavar="I", help="the token being read, from 0; default: the last")
    command.add_argument(
        "--top", type=int, default=layers.LISTED, metavar="N", help="tokens listed; default %(default)s"
    )
    about = "a calibrated lens makes early layers readable, and is fitted once for each model; default %(default)s"
    command.add_argument("--lens", choices=layers.LENSES, default="plain", help=about)
    command = add("sources", "which earlier parts the assistant's last message rests on")
    command.add_argument("--messages", metavar="F", required=True, help=_MESSAGES)
    command.add_argument("--by", choices=("sentence", "word"), default="sentence", help="default %(default)s")
    command.add_argument("--encoding", metavar="NAME", help=_ENCODING)
    command.set_defaults(text=None, file=None)
    _template_flags(command)
    command = add("contributions", "what each head and feed-forward part adds to the logit of a next token")
    command.add_argument("--token", metavar="T", required=True, help="one token's text, such as ' Paris', or #ID")
    command.add_argument("--versus", metavar="T", help="explain its lead over this token instead")
    command = add("alternatives", "how the text would go on after each of the likeliest next tokens")
    command.add_argument("--top", type=int, default=CANDIDATES, metavar="N", help="candidates; default %(default)s")
    command.add_argument("--max-tokens", type=int, default=LENGTH, metavar="N", help="for each; default %(default)s")
    command = add("neighbours", "the tokens whose embeddings are nearest to a word or a sum")
    command.add_argument(
        "--top", type=int, default=embeddings.LISTED, metavar="N", help="neighbours listed; default %(default)s"
    )
    command.epilog = (
        f"TEXT is a word or a sum, such as '{EXAMPLE}'. A word is looked up with a space before it, "
        '"text" in quotation marks exactly as it is, and #42 by its ID.'
    )
    command = add("merges", "how the tokenizer builds a word")
    command.epilog = "A word within a sentence starts with a space, and often has other tokens: try ' word' too."


def _count(most: int) -> Callable[[str], int]:
    def count(value: str) -> int:
        if not (value.isdecimal() and 1 <= int(value) <= most):
            raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {most:,}, not {value!r}")
        return int(value)

    return count
