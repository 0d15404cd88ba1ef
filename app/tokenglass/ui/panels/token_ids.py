"""The Token IDs panel: the context as the model reads it, and the draft as it is typed."""

from tokenglass.chat.reply import Reply
from tokenglass.model.loaded import other_author
from tokenglass.ui.panels.chips import Chip, ChipField
from tokenglass.ui.panels.panel import MARGINS, Panel, add_token_keys, empty_state
from tokenglass.ui.state.draft import NO_TOKENS
from tokenglass.ui.state.workspace import Workspace
from tokenglass.ui.widgets.controls import ElidedLabel, column
from tokenglass.ui.widgets.wording import counted


class TokenIdsPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        theme, host, selection, draft = workspace.theme, workspace.host, workspace.selection, workspace.draft
        super().__init__(theme, "Token IDs", "The model reads numbers: one ID for each piece of text.")
        self._host, self._selection, self._draft = host, selection, draft
        self._reply: Reply | None = None
        self._context = 0
        self._typed = NO_TOKENS
        self.field = ChipField(theme)
        self.empty = empty_state("Start typing a message, and watch it split into tokens.")
        self.counts = ElidedLabel(look="small")
        self.set_body(column(self.field, self.empty, self.counts, spacing=4, margins=MARGINS))
        selection.changed.connect(self.invalidate)
        draft.changed.connect(self.invalidate)
        self.field.clicked.connect(self._select)
        add_token_keys(self.field, selection)

    def refresh(self) -> None:
        node, focus, typed = self._selection.node, self._selection.focus, self._draft.tokens
        reply = node.reply if node else None
        other_reply = reply is not self._reply
        kept, length = 0 if other_reply else self._context, reply.length if reply else 0
        if other_reply or length != kept or typed is not self._typed:
            chips = self._context_chips(reply, kept) if reply else []
            chips += [Chip("typing", *token) for token in zip(typed.ids, typed.pieces, strict=True)]
            self.field.replace_from(kept, chips, reveal=other_reply or typed.ids != self._typed.ids)
            self._reply, self._context, self._typed = reply, length, typed
        self.field.mark(focus.position if focus and focus.why in ("selected", "least certain") else None)

        self.empty.setVisible(not self.field.chips)
        for widget in (self.field, self.counts):
            widget.setVisible(bool(self.field.chips))
        counts = (
            [f"Prompt {len(reply.prompt.ids):,} + reply {len(reply.ids):,} = {counted(length, 'token')}"]
            if reply
            else []
        )
        if reply and other_author(reply.model, self._host.model):
            counts.insert(0, f"IDs of {reply.model.title}")
        if typed.count:
            counts.append(
                f"Typing {typed.count:,}" + f" (the last {len(typed.ids):,} shown)" * (typed.count > len(typed.ids))
            )
        self.counts.setText("     ".join([*counts, "· is a space, ↵ a new line"]))

    def _context_chips(self, reply: Reply, start: int) -> list[Chip]:
        prompt, model = reply.prompt, self._host.model
        # The prompt names its own special tokens, so an old chat shows them with no model loaded.
        special = {segment.text.encode() for segment in prompt.segments if segment.origin == "control"}
        if model and not other_author(reply.model, model):
            special.update(name.encode() for name in model.tokenizer.controls)
        given = zip(prompt.ids[start:], prompt.pieces[start:], strict=True)
        made = (record.chosen for record in reply.records[max(start - len(prompt.ids), 0) :])
        return [
            *(Chip("prompt", token, piece, piece in special) for token, piece in given),
            *(Chip("reply", token.id, token.piece, token.piece in special) for token in made),
        ]

    def _select(self, index: int) -> None:
        if node := self._selection.node:
            self._selection.select(node, index)
