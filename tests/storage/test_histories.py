"""The readers of other programs' histories. Files in tests/data/histories/ are the plain case of each."""

import json
from datetime import datetime

import pytest

from tests.storage.samples import DATA
from tokenglass.chat.attachment import Attachment
from tokenglass.errors import InputError
from tokenglass.storage.archive import Archive
from tokenglass.storage.histories.importer import Importer
from tokenglass.storage.histories.reading import chats_in
from tokenglass.storage.histories.sources import Source

CASES = DATA / "histories"
FILES = sorted(file.name for file in CASES.glob("import_*"))
QUESTION, FIRST, SHOWN = "How long do I boil an egg?", "About an hour.", "Seven minutes for a soft middle."


def case(name):
    text = (CASES / name).read_text("utf-8")
    return [json.loads(line) for line in text.splitlines()] if name.endswith("l") else json.loads(text)


def read(value, name="chat.json", **beside):
    [(chat, _)] = chats_in(Source(name, lambda: value, beside), lambda: None)
    return chat()


def shown(incoming):
    return [(node.role, node.text) for node in incoming.conversation.path()]


def chatgpt(*messages):
    """Each is a role, its content and other members, and follows the one before."""
    mapping = {
        str(index): {"parent": str(index - 1), "message": {"author": {"role": role}, "content": content, **others}}
        for index, (role, content, others) in enumerate(messages)
    }
    return [{"id": "c", "title": None, "mapping": mapping, "current_node": str(len(messages) - 1)}]


def text(*parts):
    return {"content_type": "text", "parts": list(parts)}


@pytest.mark.parametrize("name", FILES)
def test_each_programs_chat_arrives_with_its_title_date_and_branches_and_only_once(name):
    with Archive() as archive:
        first, again = (Importer(archive.receive).run([CASES / name]) for _ in range(2))
        [listed] = archive.search("middle")
        chat = archive.load(listed.id)
    assert (first.summary(), again.summary()) == ("Imported 1 chat.", "1 chat was here already.")
    assert [(node.role, node.text) for node in chat.path()] == [("user", QUESTION), ("assistant", SHOWN)]
    assert [node.text for node in chat.path()[0].children] == [FIRST, SHOWN]["jan" in name :]
    assert chat.title == (QUESTION if "jan" in name else "import_sillytavern" if "silly" in name else "Boiling eggs")
    assert chat.settings.system == "Be brief." * ("lmstudio" in name)
    began = datetime(2025, 10, 9, 8, 53, 20).timestamp() if "silly" in name else 1_760_000_000
    assert chat.created == began <= chat.updated < began + 60


def test_the_shown_branch_need_not_be_the_last():
    gpt, webui = case("import_chatgpt_conversations.json"), case("import_openwebui.json")
    llama, studio = case("import_llamacpp_webui.json"), case("import_lmstudio.conversation.json")
    gpt[0]["current_node"] = webui[0]["chat"]["history"]["currentId"] = llama["conv"]["currNode"] = "a0"
    studio["messages"][1]["currentlySelected"] = 0
    tavern = case("import_sillytavern.jsonl")
    tavern[2] |= {"swipe_id": 0, "mes": FIRST}
    assert {shown(read(value))[-1][1] for value in (gpt, webui, llama, studio, tavern)} == {FIRST}


def test_chatgpts_tool_use_and_reasoning_become_one_reply_and_what_is_lost_is_counted():
    picture = {"content_type": "image_asset_pointer"}
    uploads = {"metadata": {"attachments": [{"mime_type": "image/png"}, {"mime_type": "application/pdf"}]}}
    hidden = {"metadata": {"is_visually_hidden_from_conversation": True}}
    chat = read(
        chatgpt(
            ("user", {"content_type": "user_editable_context", "user_instructions": "Be brief."}, hidden),
            ("user", text(picture, "Where is this?"), uploads),
            ("assistant", {"content_type": "thoughts", "thoughts": [{"content": "A tower."}]}, {}),
            ("assistant", {"content_type": "code", "text": "search()"}, {"recipient": "web"}),
            ("tool", text("Results"), {}),
            ("assistant", text('In \ue200entity\ue202["city","Paris",0]\ue201.\ue200cite\ue202turn0\ue201'), {}),
            ("user", text({"content_type": "audio_transcription", "text": "Draw it"}), {"create_time": None}),
            ("tool", text(picture), {}),
        )
    )
    assert shown(chat) == [
        ("user", "Where is this?"),
        ("assistant", "<think>\nA tower.\n</think>\n\nIn Paris."),
        ("user", "Draw it"),
        ("assistant", "[image left out]"),
    ]
    assert chat.left_out == {"image": 2, "attached file": 1, "tool call": 1, "citation": 1}
    assert (chat.conversation.title, chat.conversation.settings.system) == ("Where is this?", "Be brief.")


def test_open_webui_keeps_reasoning_extracted_files_and_text_that_is_only_in_the_output():
    [record] = case("import_openwebui.json")
    messages, record["pinned"] = record["chat"]["history"]["messages"], True
    record["chat"]["params"]["system"] = "Be brief."
    messages["u"]["files"] = [{"type": "image"}, {"name": "a.pdf", "file": {"data": {"content": "Eggs"}}}]
    fold = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n&gt; 1 &lt; 2\n</details>\n'
    messages["a0"]["content"] = fold + FIRST
    messages["a1"] |= {
        "content": "",
        "output": [{"type": "function_call"}, {"type": "message", "content": [{"text": SHOWN}]}],
    }
    chat = read([record])
    question = chat.conversation.path()[0]
    assert [node.text for node in question.children] == [f"<think>\n1 < 2\n</think>\n\n{FIRST}", SHOWN]
    assert (question.attachments, chat.left_out) == ((Attachment("a.pdf", "Eggs"),), {"image": 1, "tool call": 1})
    assert (chat.pinned, chat.conversation.settings.system) == (True, "Be brief.")
    assert shown(read([record["chat"]])) == shown(chat) == shown(read({"chat": record["chat"] | {"history": None}}))


def test_lm_studio_keeps_thinking_and_the_system_prompt_of_its_settings():
    value = case("import_lmstudio.conversation.json")
    value["perChatPredictionConfig"] = {"fields": [{"key": "llm.prediction.systemPrompt", "value": "Rhyme."}]}
    value["messages"][0]["versions"][0]["content"].append({"type": "file", "fileType": "image"})
    thinking = {"type": "contentBlock", "style": {"type": "thinking"}, "content": [{"type": "text", "text": "Hm."}]}
    value["messages"][1]["versions"][1]["steps"][:0] = [{"type": "status"}, thinking]
    chat = read(value)
    assert shown(chat)[1][1] == f"<think>\nHm.\n</think>\n\n{SHOWN}"
    assert (chat.conversation.settings.system, chat.left_out) == ("Rhyme.", {"image": 1})


def test_jan_takes_its_title_from_the_thread_and_its_branches_from_the_metadata():
    question, answer = case("import_jan_messages.jsonl")
    question["metadata"], answer["metadata"] = {"parentId": None, "activeChildId": "m1"}, {"parentId": "m0"}
    other = answer | {"id": "m2", "content": [{"type": "text", "text": {"value": FIRST}}, {"type": "image_url"}]}
    thread = {"id": "t1", "title": "Eggs", "assistants": [{"instructions": "Be brief."}]}
    chat = read([question, answer, other], **{"thread.json": Source("thread.json", lambda: thread)})
    assert (chat.conversation.title, chat.conversation.settings.system) == ("Eggs", "Be brief.")
    assert [node.text for node in chat.conversation.path()[0].children] == [SHOWN, FIRST]
    assert (shown(chat)[1][1], chat.left_out) == (SHOWN, {"image": 1})


def test_llama_cpp_keeps_its_system_message_and_text_files():
    value = case("import_llamacpp_webui.json")
    value["messages"][0]["content"] = "Be brief."
    value["messages"][1]["extra"] = [{"type": "TEXT", "name": "a.txt", "content": "Eggs"}, {"type": "imageFile"}]
    chat = read(value)
    assert (chat.conversation.settings.system, chat.left_out) == ("Be brief.", {"image": 1})
    assert chat.conversation.path()[0].attachments == (Attachment("a.txt", "Eggs"),)


def test_sillytavern_names_a_groups_speakers_keeps_hidden_lines_and_drops_its_own_notes():
    lines = [
        {"name": "Ann", "mes": "Edited", "swipes": ["Old"], "send_date": "May 1, 2024 12:05am"},
        {"name": "SillyTavern System", "is_system": True, "mes": "Help"},
        {"name": "Pat", "is_user": True, "is_system": True, "mes": "Hi", "send_date": "2024-05-02T10:00:00.000Z"},
        {"name": "Bob", "mes": "Yo", "send_date": "some day", "extra": {"image": "a.png"}},
    ]
    chat = read(lines)
    assert shown(chat) == [("assistant", "Ann: Edited"), ("user", "Hi"), ("assistant", "Bob: Yo")]
    assert chat.left_out == {"system note": 1, "image": 1}
    assert (chat.conversation.created, chat.conversation.updated) == (
        datetime(2024, 5, 1, 0, 5).timestamp(),
        1714644000,
    )


def test_a_deep_chat_is_read_and_a_cycle_is_refused():
    value = chatgpt(*[("user", text("Hi"), {})] * 2000)
    assert len({node.id for node in read(value).conversation.path()}) == 2000
    value[0]["mapping"]["0"]["parent"] = "5"
    with pytest.raises(InputError, match="cycle"):
        read(value)


def changed(value):
    """Copies of a document, each with one value replaced."""
    yield from (None, -1e300, "\ud800", [[]], {})
    if isinstance(value, dict):
        yield from (value | {key: other} for key, member in value.items() for other in changed(member))
    elif isinstance(value, list):
        yield from ([*value[:at], other, *value[at + 1 :]] for at, item in enumerate(value) for other in changed(item))


@pytest.mark.parametrize("name", FILES)
def test_any_changed_value_is_refused_with_the_files_name_or_gives_a_chat_that_can_be_stored(name):
    accepted, refusals = [], []
    for value in changed(case(name)):
        try:
            accepted += [chat() for chat, _ in chats_in(Source(name, lambda value=value: value), lambda: None)]
        except InputError as error:
            refusals.append(str(error))
    assert refusals and all(name in refusal for refusal in refusals)
    with Archive() as archive:
        archive.receive(accepted)
        assert all(archive.load(chat.id).path() for chat in archive.search())
