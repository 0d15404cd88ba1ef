"""What an exported page holds. tests/peers/test_page.py uses it in a browser."""

from dataclasses import replace
from html.parser import HTMLParser

from tests.storage.samples import PROMPT, begin_reply, branched_chat, chat_of, finish, record, stream
from tokenglass.chat.conversation import Conversation, Node
from tokenglass.storage.archive import Archive
from tokenglass.storage.page.tokens import candidates_json, cells
from tokenglass.storage.page.writing import page_text
from tokenglass.text.prompt import Segment


def words(chat):
    found, parser = [], HTMLParser()
    parser.handle_data = lambda text: found.append(text * (parser.cdata_elem not in ("script", "style")))
    parser.feed("".join(page_text(chat)))
    return " ".join("".join(found).split())


def test_the_page_has_the_shown_branch_and_nothing_unsent():
    with Archive() as archive:
        chat = archive.load(*archive.add([branched_chat()]))
    text = words(chat)
    for shown in ("Be brief.", "a.py", "print('李')", "🦙", "Cut sho", "Interrupted.", "temperature 0.7 → 2"):
        assert shown in text
    assert "The oldest 2 messages did not fit" in text and "The one at the top was set later" in text
    assert not any(hidden in text for hidden in ("Rayleigh", "grass", "unsent"))
    assert not any("records" in vars(node.reply) for node in chat.path() if node.reply)


def test_a_raw_chat_has_no_system_message_and_no_reasoning():
    chat = chat_of("Once upon", raw=True)
    chat.settings = replace(chat.settings, system="Be brief.")
    finish(stream(begin_reply(chat, chat.last), "<think>", " a time"))
    text = words(chat)
    assert "Raw text" in text and "Tiny continues <think> a time" in text
    assert "Be brief" not in text and "Reasoning" not in text


def test_a_chat_with_no_tokens_promises_no_candidates():
    for chat in (Conversation(), chat_of("Hi", "")):
        assert "candidates" not in words(chat).partition("Exported from")[0]
    finish(begin_reply(chat, chat.last), "stopped")
    assert "0 tokens. Stopped." in words(chat)


def test_a_long_prompt_is_written_once_however_many_replies_follow():
    chat, segments = chat_of("Hi"), (Segment("message", "A long file. " * 400),)
    for turn in range(3):
        segments += (Segment("message", f"Question {turn}"),)
        node = finish(stream(begin_reply(chat, chat.last), "Yes"))
        node.reply.prompt = replace(PROMPT, segments=segments)
        chat.add(node, Node("user", "More"))
    text = words(chat)
    assert (text.count("A long file."), text.count("the prompt of the reply before")) == (400, 2)
    assert "Question 2" in text


def test_every_token_has_a_cell_and_is_among_its_candidates():
    chat, plain = chat_of("Hi"), record("a")
    unlisted = replace(plain, odds=replace(plain.odds, top=()))
    halves = record("", b"\xf0\x9f"), record("🦙", b"\xa6\x99")
    reply = stream(begin_reply(chat, chat.last), unlisted, *halves, record("", b"</s>"), halves[0]).reply
    found = [(cell.text or cell.label, cell.tokens) for cell in cells(reply)]
    assert found == [("a", 1), ("🦙", 2), ("</s>", 1), ("\\xF0\\x9F", 1)]
    data = candidates_json(reply)
    chosen = [data["texts"][rows[place][0]] for rows, _, (place, *_), *_ in data["steps"]]
    assert chosen == ["a", "\\xF0\\x9F", "\\xA6\\x99", "</s>", "\\xF0\\x9F"]
