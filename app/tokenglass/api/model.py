"""`load`, and the model that it returns."""

import contextlib
import os
import warnings
import weakref
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from types import TracebackType
from typing import Self, TypeVar

import numpy as np

from tokenglass.api import explanations, inspections, records
from tokenglass.api.arguments import (
    Messages,
    Off,
    Schema,
    Steer,
    changes_of,
    checked,
    constraints_of,
    messages_of,
    optional,
    spelled_as_arguments,
    switch,
    token_of,
)
from tokenglass.api.attachments import Attach, index_files, nodes_of, prompt_record, read_files, template_prompt
from tokenglass.api.generation import Generation
from tokenglass.api.loading import loaded
from tokenglass.chat import plans
from tokenglass.chat.context import NoTemplateError, allowance, fit_notice, think_notice
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.turn import Ending, Event
from tokenglass.engine.decoder import Logits
from tokenglass.engine.records import LISTED
from tokenglass.engine.runtime import check_device
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import InputError, TokenglassError
from tokenglass.insight import embeddings, layers
from tokenglass.insight.alternatives import CANDIDATES, LENGTH
from tokenglass.insight.expression import split_note
from tokenglass.insight.merges import trace_merges
from tokenglass.library.defaults import command_source
from tokenglass.library.folder import PRECISIONS
from tokenglass.model.access import ModelAccess
from tokenglass.model.loaded import Model as LoadedModel
from tokenglass.model.loading import MAX_THREADS, ModelChoice
from tokenglass.progress import unreported
from tokenglass.service.blocking import ReplyStream, call, serve
from tokenglass.service.service import Service
from tokenglass.terminal import ProgressLine
from tokenglass.text.messages import Message
from tokenglass.text.template import Variables

T = TypeVar("T")

_DEFAULT = Sampling()


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    precision: str = "int8",
    device: str = "auto",
    threads: int | None = None,
    context: int | None = None,
) -> "Model":
    """Load a model by catalogue name, Hub ID or path. The first time, it is downloaded and converted, with progress."""
    name = optional("model", os.fspath(model) if isinstance(model, os.PathLike) else model, str)
    if checked("precision", precision, str) not in PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
    check_device(checked("device", device, str))
    threads, context = optional("threads", threads, int), optional("context", context, int)
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be a whole number from 1 to {MAX_THREADS:,}, not {threads}.")
    choice = ModelChoice(command_source(name), precision, device, threads, context)
    return Model(serve(choice, loaded(choice)))


class Model:
    """A loaded model, from `load`. Close it, or use it in a `with` block, to free its memory.

    One thread at a time may use it. `name`, `precision`, `device` and `context` say what really runs.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._close = weakref.finalize(self, service.close)
        info = self._loaded.info
        self.name, self.precision, self.device, self.context = info.name, info.precision, info.device, info.context
        self._title = info.title

    def generate(
        self,
        prompt: Messages,
        *,
        system: str | None = None,
        think: bool | None = None,
        raw: bool = False,
        attach: Attach = (),
        encoding: str | None = None,
        temperature: float = _DEFAULT.temperature,
        top_p: float = _DEFAULT.top_p,
        top_k: int = _DEFAULT.top_k,
        min_p: float = _DEFAULT.min_p,
        repeat_penalty: float = _DEFAULT.repeat_penalty,
        seed: int | None = None,
        max_tokens: int | None = None,
        ignore_eos: bool = False,
        top: int = LISTED,
        no_draft: bool = False,
        stop: str | Sequence[str] = (),
        schema: Schema = None,
        off: Off = (),
        steer: Steer = None,
    ) -> Generation:
        """Stream a reply to a user's message, to a list of `{"role", "content"}`, or with `raw` to plain text."""
        constraints = constraints_of(schema, stop)
        with spelled_as_arguments():
            sampling = Sampling(
                checked("temperature", temperature, float),
                checked("top_p", top_p, float),
                checked("top_k", top_k, int),
                checked("min_p", min_p, float),
                checked("repeat_penalty", repeat_penalty, float),
            )
            settings = ChatSettings(
                "",
                sampling,
                optional("seed", seed, int),
                optional("max_tokens", max_tokens, int),
                switch("think", think),
                constraints=constraints,
            )
            options = replace(
                settings.reply_options(),
                ignore_eos=checked("ignore_eos", ignore_eos, bool),
                listed=checked("top", top, int),
                speculate=not checked("no_draft", no_draft, bool),
            )
        if checked("raw", raw, bool) and (system is not None or think is not None or not isinstance(prompt, str)):
            raise InputError("raw=True uses no template, so prompt must be text, with no system and no think.")
        messages = [Message("user", str(prompt))] if raw else messages_of(prompt, system)
        files = read_files(attach, optional("encoding", encoding, str), _notify, "encoding")
        plan = plans.respond(messages, settings, options, raw=raw, attachments=files)
        if read := plan.read:
            index_files(plan.conversation.path(), allowance(self._loaded, settings), _notify)
            self._call(lambda access: read(access.model, access.interrupt, access.report), (), None)
        request = plan.prepare(self._loaded)  # Now, so that a refusal does not wait for the first token.
        if changes := changes_of(off, steer):
            self._call(lambda _: None, off, steer)
            plan = replace(plan, changes=changes)
        _warn(self._loaded.tokenizer.warning(request.prompt.text))
        _warn(think_notice(self._loaded.template, settings.think))
        _warn(fit_notice(request.prompt))
        return Generation(
            request, self.device, self._stream(replace(plan, prepare=lambda _: request, attach=None, read=None))
        )

    def tokenize(self, text: str) -> records.Tokens:
        """The tokens of raw text."""
        return inspections.tokens(self._loaded.tokenizer, self._readable(text))

    def template(
        self,
        prompt: Messages,
        *,
        system: str | None = None,
        think: bool | None = None,
        attach: Attach = (),
        encoding: str | None = None,
    ) -> records.Prompt:
        """The prompt that the chat template makes."""
        model = self._loaded
        if model.template is None:
            raise NoTemplateError
        _warn(think_notice(model.template, think := switch("think", think)))
        files = read_files(attach, optional("encoding", encoding, str), _notify, "encoding")
        nodes = nodes_of(messages_of(prompt, system), files)
        made = template_prompt(nodes, model.template, allowance(model, ChatSettings()), Variables(think), _notify)
        self._readable(made.text)
        return prompt_record(made)

    def score(self, text: str, *, logits: bool = False, off: Off = (), steer: Steer = None) -> records.Scores:
        """The probability of each token of a raw text."""
        ids, rows = self._ids(text), list[Logits]()
        take = rows.append if checked("logits", logits, bool) else None
        scores = self._call(partial(inspections.score, ids=ids, take=take), off, steer)
        return replace(scores, logits=np.stack(rows)) if rows else scores

    def attention(
        self, text: str, *, position: int | None = None, off: Off = (), steer: Steer = None
    ) -> records.Attention:
        """What one token of a raw text attends to; by default the last."""
        ids = self._ids(text)
        return self._call(
            partial(inspections.attention, ids=ids, position=optional("position", position, int)), off, steer
        )

    def heads(self, *, off: Off = (), steer: Steer = None) -> records.Heads:
        """How much each head looks at the previous token, at what came next last time, and at the first token."""
        return self._call(inspections.heads, off, steer)

    def layers(
        self,
        text: str,
        *,
        position: int | None = None,
        top: int = layers.LISTED,
        lens: str = "plain",
        off: Off = (),
        steer: Steer = None,
    ) -> records.Layers:
        """What the model would predict after each layer, as it reads one token of a raw text; by default the last.

        The "calibrated" lens is fitted the first time that it is asked for, with progress, and then kept.
        """
        inspections.check_top(top := checked("top", top, int), inspections.MOST_PREDICTIONS)
        if checked("lens", lens, str) not in layers.LENSES:
            raise InputError(f"lens must be one of {', '.join(layers.LENSES)}, not {lens!r}.")
        ids, notices = self._ids(text), list[str]()
        position, changes = optional("position", position, int), changes_of(off, steer)
        look = partial(
            inspections.layers, ids=ids, position=position, top=top, lens=lens, changes=changes, notify=notices.append
        )
        found = self._call(look, (), None)
        _warn(" ".join(notices))
        return found

    def sources(
        self,
        messages: Messages,
        *,
        by: str = "sentence",
        system: str | None = None,
        think: bool | None = None,
        off: Off = (),
        steer: Steer = None,
    ) -> records.Sources:
        """How much the last message, which is the assistant's, rests on each earlier sentence or word."""
        given, by = messages_of(messages, system), checked("by", by, str)
        return self._call(
            partial(explanations.sources, messages=given, by=by, think=switch("think", think)), off, steer
        )

    def contributions(
        self, text: str, token: str | int, *, versus: str | int | None = None, off: Off = (), steer: Steer = None
    ) -> records.Contributions:
        """What each part of the model adds to the logit of `token` coming after a raw text."""
        ids = self._ids(text)
        token, versus = token_of("token", token), None if versus is None else token_of("versus", versus)
        return self._call(partial(explanations.contributions, ids=ids, token=token, versus=versus), off, steer)

    def alternatives(
        self, text: str, *, top: int = CANDIDATES, max_tokens: int = LENGTH, off: Off = (), steer: Steer = None
    ) -> tuple[records.Alternative, ...]:
        """How a raw text would go on after each of the likeliest next tokens."""
        ids = self._ids(text)
        top, max_tokens = checked("top", top, int), checked("max_tokens", max_tokens, int)
        return self._call(partial(explanations.alternatives, ids=ids, top=top, max_tokens=max_tokens), off, steer)

    def neighbours(self, text: str, *, top: int = embeddings.LISTED) -> records.Neighbours:
        """The tokens whose embeddings are nearest to a word, or to a sum such as "king - man + woman"."""
        inspections.check_top(top := checked("top", top, int))
        table = embeddings.Embeddings(self._loaded.graph_file, self._loaded.tokenizer)
        found = table.neighbours(checked("text", text, str), top)
        _warn(split_note(found.terms))
        return inspections.neighbours(found)

    def merges(self, text: str) -> records.Merges:
        """How the tokenizer builds a word."""
        tokenizer = self._loaded.tokenizer
        return inspections.merges(trace_merges(tokenizer, tokenizer.encode_raw(text) if self._readable(text) else []))

    def close(self) -> None:
        """Stop any reply, and free the model's memory and threads. Closing again does nothing."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def __repr__(self) -> str:
        state = f"on {self.device}, context {self.context:,}" if self._close.alive else "closed"
        return f"<tokenglass.Model {self._title}, {self.precision}, {state}>"

    def _check_open(self) -> None:
        if not self._close.alive:
            raise InputError("This model is closed. Call tokenglass.load again.")

    @property
    def _loaded(self) -> LoadedModel:
        self._check_open()
        assert self._service.host.model
        return self._service.host.model

    def _readable(self, text: str, depth: int = 4) -> str:
        _warn(self._loaded.tokenizer.warning(checked("text", text, str)), depth)
        return text

    def _ids(self, text: str) -> list[int]:
        return inspections.text_ids(self._loaded.tokenizer, self._readable(text, depth=5))

    def _call(self, work: Callable[[ModelAccess], T], off: Off, steer: Steer) -> T:
        changes = changes_of(off, steer)
        with ProgressLine() as progress:
            return call(self._service, lambda access: work(access.under(changes)), progress)

    def _stream(self, plan: plans.Plan) -> Generator[Event, None, None]:
        self._check_open()
        with contextlib.closing(ReplyStream(self._service, plan, unreported).events()) as events:
            for event in events:
                if isinstance(event, Ending) and event.reason == "stopped":
                    self._check_open()
                    raise TokenglassError("This reply was stopped when another began. A model makes one at a time.")
                yield event


def _notify(message: str) -> None:
    _warn(message, depth=5)


def _warn(message: str | None, depth: int = 3) -> None:
    if message:
        warnings.warn(message, stacklevel=depth)
