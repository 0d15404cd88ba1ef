from dataclasses import replace

import pytest

from tests.document_files import HANDBOOK
from tests.replies import GREEDY, steady
from tokenglass.chat import plans
from tokenglass.chat.attachment import Attachment
from tokenglass.chat.attribution import Phrase
from tokenglass.chat.conversation import Conversation
from tokenglass.chat.positions import Positions
from tokenglass.chat.settings import ChatSettings
from tokenglass.chat.summary import to_summarise
from tokenglass.chat.turn import ReplyOptions, Request, reply_to
from tokenglass.engine.interrupt import Interrupt
from tokenglass.errors import Cancelled
from tokenglass.insight.sources import Scorer, search
from tokenglass.library.source import resolve
from tokenglass.model.access import ModelAccess
from tokenglass.model.loading import ModelChoice, load_model
from tokenglass.progress import unreported

TEXT = HANDBOOK.read_text(encoding="utf-8")
LONG = Attachment("handbook.txt", TEXT, searchable=True)
NOTE = Attachment("note.txt", "Bring socks.", searchable=True)


def planned(model, plan, report=unreported, stop=None):
    """Adds the plan's messages to its chat, with a reply that has no tokens."""
    if plan.read:
        plan.read(model, stop or Interrupt(), report)
    return plan.attach(model.info, plan.prepare(model))


def prompt_of(model, chat, text, *files):
    return planned(model, plans.send(chat, text, files)).reply.prompt


def test_a_short_file_stays_whole_while_each_question_gets_its_own_passages_of_a_long_one(int8_model):
    chat = Conversation()
    first = prompt_of(int8_model, chat, "Who is the ombudsman?", LONG, NOTE)
    assert [passage.file for passage in first.reading.whole] == ["note.txt"]
    assert "Marit Eide" in first.reading.read[0].passage.text
    second = prompt_of(int8_model, chat, "When may a boat leave the station?")
    assert NOTE.block in second.text and "Marit Eide" not in second.text
    read, missed = second.reading.read, second.reading.missed
    assert (len(missed), second.reading.searched) == (4, 39)
    assert len(read) <= 6 and read[-1].score >= max(read[0].score / 2, missed[0].score)
    assert all(passage.text in second.text for passage in second.reading.passages)
    assert not any(match.passage.text in second.text for match in second.reading.missed)


def test_a_question_that_points_back_is_searched_with_the_one_before(int8_model):
    chat = Conversation()
    prompt_of(int8_model, chat, "Tell me about Varden.", LONG)
    assert "412 metres" in prompt_of(int8_model, chat, "How tall is it?").text


def test_a_file_sent_with_no_question_gives_its_opening_and_leaves_no_empty_message(int8_model):
    chat = Conversation()
    assert [match.number for match in prompt_of(int8_model, chat, "", LONG).reading.read] == list(range(6))
    assert "user\nAttached: handbook.txt<|im_end|>" in prompt_of(int8_model, chat, "Who is the ombudsman?").text


def test_the_limit_is_for_all_files_together_and_can_be_raised(int8_model):
    files = [replace(LONG, name=name, text=TEXT[:6000]) for name in ("a.txt", "b.txt")]
    assert prompt_of(int8_model, Conversation(), "Fog?", *files).reading.files == ("b.txt",)
    raised = prompt_of(int8_model, Conversation(ChatSettings(read_whole=4000)), "Fog?", *files)
    assert f"{files[0].block}\n\n{files[1].block}\n\nFog?" in raised.text


def test_a_file_attached_by_an_earlier_release_is_still_read_whole(int8_model):
    old = Attachment("handbook.txt", TEXT)
    assert f"{old.block}\n\nFog?" in prompt_of(int8_model, Conversation(), "Fog?", old).text


@pytest.mark.parametrize(
    ("message", "names"),
    [
        ("Summarise", ["handbook.txt", "on time.txt"]),
        ("Can you please summarize this report in about 50 words?", ["handbook.txt", "on time.txt"]),
        ("Give me a short summary of on time.txt", ["on time.txt"]),
        ("Summarise the section on bears", []),
        ("Summarise your answer", []),
        ("What does the summary say?", []),
    ],
)
def test_only_a_summary_of_whole_files_goes_through_them(message, names):
    assert [file.name for file in to_summarise(message, [LONG, replace(LONG, name="on time.txt")])] == names


def test_a_summary_takes_notes_on_every_part_once_and_can_be_stopped(int8_folder):
    model = load_model(ModelChoice(resolve(str(int8_folder)), context=400), unreported)
    file, chat, seen, stop = replace(LONG, text=TEXT[:1000]), Conversation(), [], Interrupt()
    with pytest.raises(Cancelled):
        planned(model, plans.send(chat, "Summarise it", (file,)), lambda progress: stop.set(), stop)
    assert not chat.path()

    node = planned(model, plans.send(chat, "Summarise it", (file,)), seen.append)
    notes = node.reply.prompt.reading.notes
    assert [str(progress) for progress in dict.fromkeys(seen)] == ["Summarising part 1 of 2", "Summarising part 2 of 2"]
    assert len(notes) == 2 and all(note.text and note.text in node.reply.prompt.text for note in notes)
    again = planned(model, plans.regenerate(chat, node), pytest.fail)
    assert again.reply.prompt == node.reply.prompt


@pytest.mark.parametrize("read_whole", [None, 1], ids=["whole", "in passages"])
def test_sources_names_the_file_and_page_that_an_answer_rests_on(int8_model, read_whole):
    pages = ["The bridge was built in 1931.\n\n", "The contractor is Norrland Steel.\n\n", "The bridge is red."]
    file = Attachment("notes.pdf", "".join(pages), (0, len(pages[0]), len(pages[0] + pages[1])), searchable=True)
    node = planned(
        int8_model,
        plans.send(Conversation(ChatSettings(read_whole=read_whole)), "Who is the contractor for the bridge?", (file,)),
    )
    for event in reply_to(int8_model, Request(node.reply.prompt, ReplyOptions(1, 16)), steady(GREEDY), Interrupt()):
        node.apply(event)

    first = Positions(node).position_of(node, node.text.index("Norrland"))
    phrase = Phrase(node, range(first, first + 2), int8_model.tokenizer)
    *_, found = search(Scorer(ModelAccess(int8_model, Interrupt()), phrase.claim), phrase.parts)
    leader = found.ranked[0].group[0]
    assert (leader.text, phrase.origin(leader)) == ("The contractor is Norrland Steel.", "notes.pdf, page 2")
