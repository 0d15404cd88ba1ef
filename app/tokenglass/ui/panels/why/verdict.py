"""The one sentence that sums up the sources of a phrase. It says no more than the trials have shown."""

import re

from tokenglass.chat.attribution import Phrase
from tokenglass.insight.sources import MATTERS, Finding, Findings
from tokenglass.ui.widgets.wording import excerpt

_QUOTED = 90


def verdict(phrase: Phrase, found: Findings) -> str:
    subject, reply = excerpt(phrase.text), phrase.reply
    if any(record and record.forced for record in map(reply.record_at, phrase.positions)):
        return f"You chose {subject}, or a part of it. These parts moved the model’s own odds for it."
    mattering = [one for one in found.ranked if one.effect >= MATTERS]
    changes = reply.changes_at(phrase.positions.start)
    itself = "the model’s training" + " or from the changes to it" * bool(changes)
    if not mattering:
        if found.bare_log_p is not None and found.log_p - found.bare_log_p >= MATTERS and found.found:
            return f"No one part matters much for {subject}, but together they do: several may say the same."
        return f"Nothing in the context matters much for {subject}. It came from {itself}."
    # The words just before a phrase nearly always matter, for its grammar. That tells less than any other source.
    leader = next((one for one in mattering if not _leads_in(phrase, one)), mattering[0])
    rank = "most" if leader is mattering[0] else "on the words just before it, and then"
    origin = phrase.origin(leader.group[0])
    if not any(origin.startswith(passage.file) for passage in phrase.reply.prompt.reading.passages):
        origin = origin[0].lower() + origin[1:]  # A file's name keeps its case.
    sentence = f"{subject} rests {rank} on {excerpt(_text(leader), _QUOTED)}, in {origin}."
    if _is_new(phrase):
        sentence += f" No earlier text has it, so it came from {itself}."
    return sentence


def _is_new(phrase: Phrase) -> bool:
    """Whether it has words, and none of them occurs earlier."""
    words, earlier = re.findall(r"\w+", phrase.text.casefold()), " ".join(phrase.claim.texts).casefold()
    return bool(words) and not any(word in earlier for word in words)


def _text(finding: Finding) -> str:
    return " ".join(part.text for part in finding.group)


def _leads_in(phrase: Phrase, finding: Finding) -> bool:
    """In raw text no template stands between the prompt and the reply, so the prompt's end can lead in too."""
    last = finding.group[-1]
    if phrase.in_reply(last):
        return last.end == len(phrase.claim.texts[-1])
    return phrase.reply.prompt.raw and last == phrase.parts[-1]
