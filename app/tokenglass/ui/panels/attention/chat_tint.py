"""Tints the chat's own messages by the attention that their tokens get."""

from collections import defaultdict

from tokenglass.chat.conversation import Node
from tokenglass.insight.attention import leaders
from tokenglass.text.alignment import Span
from tokenglass.ui.panels.attention.scene import Scene
from tokenglass.ui.state.marks import Tint
from tokenglass.ui.state.workspace import Workspace

_FAINTEST, _MOST_TOKENS = 0.02, 400
_STRONGEST_ALPHA = 0.5  # The text must stay readable.


def tint_chat(workspace: Workspace, scene: Scene | None) -> None:
    """With no scene, or one that is not about the reply in focus, the tint goes."""
    tints: dict[Node, list[Tint]] = defaultdict(list)
    for (node, span), level in (_levels(workspace, scene) if scene else {}).items():
        colour = workspace.theme.colour("attention")
        colour.setAlphaF(_STRONGEST_ALPHA * min(level, 1))
        tints[node].append((*span, colour))
    workspace.marks.paint("attention", dict(tints))


def _levels(workspace: Workspace, scene: Scene) -> dict[tuple[Node, Span], float]:
    """Each token's weight as a share of the scale. Tokens that spell one character together are added up."""
    focus, positions, seen = workspace.selection.focus, workspace.selection.positions, scene.query + 1
    levels: dict[tuple[Node, Span], float] = defaultdict(float)
    if scene.subject.typed or not (focus and positions) or tuple(focus.reply.context(seen)) != scene.subject.ids[:seen]:
        return levels
    for position in leaders(scene.weights, _MOST_TOKENS):
        level = float(scene.weights[position]) / max(scene.top, 1e-30)
        if level >= _FAINTEST and position >= scene.first_scaled and (place := positions.locate(position)):
            levels[place] += level
    return levels
