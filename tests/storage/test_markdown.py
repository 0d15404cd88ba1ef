"""Markdown exports, as a CommonMark renderer and an HTML parser read them."""

import json
import random
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.storage.samples import DATA, chat_of, read_import
from tokenglass.storage.export import export_text

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HARMLESS = {"h1", "h2", "h3", "h4", "h5", "h6", "p", "pre", "code", "ul", "ol", "li", "blockquote", "hr", "br", "a"}
HARMLESS |= {"em", "strong", "s", "table", "thead", "tbody", "tr", "th", "td"}


class Page(HTMLParser):
    """`sections` has the text of each heading of the first two levels, with the text under it."""

    def __init__(self, chat):
        super().__init__()
        self.markdown = "".join(export_text(chat, markdown=True))
        self.sections, self.tags, self._in_heading = [], set(), False
        self.feed(RENDERER.render(self.markdown))

    def handle_starttag(self, tag, _):
        self.tags.add(tag)
        if tag in ("h1", "h2"):
            self.sections.append(["", ""])
            self._in_heading = True

    def handle_endtag(self, tag):
        self._in_heading &= tag not in ("h1", "h2")

    def handle_data(self, data):
        self.sections[-1][not self._in_heading] += data

    def handle_comment(self, _):
        self.tags.add("!--")

    @property
    def messages(self):
        return [(heading, " ".join(text.split())) for heading, text in self.sections[1:]]


@pytest.mark.parametrize("name", ["md-heading.json", "md-html.json", "md-list-fence.json"])
def test_each_message_stands_apart_and_its_text_stays_text(name):
    path = DATA / "markdown" / name
    expected = [(one["role"].title(), " ".join(one["content"].split())) for one in json.loads(path.read_bytes())]
    if "fence" in name:
        expected[1] = ("Assistant", "Run:ls")  # A list item, and a code block inside it.
    page = Page(read_import(path))
    assert page.messages == expected
    assert page.tags <= HARMLESS


@pytest.mark.parametrize(
    "typed",
    ["2*3*4 in __init__.py", r"C:\new\.config \# \\", "&lt; [a](b) ~~c~~ ![](d.png)", "Assistant\n---", "[1]: /a"],
)
def test_what_a_user_typed_is_shown_as_typed(typed):
    page = Page(chat_of(typed))
    assert page.messages == [("User", " ".join(typed.split()))]
    assert "pre" not in page.tags


def test_a_reply_keeps_its_formatting_and_its_code_below_the_chats_own_headings():
    reply = "**Use** `List<T>`, if a < b:\n\n| a |\n|---|\n| [b](c) |\n\n```html\n# <b>\n```\n\n    <i>"
    page = Page(chat_of("How?", f"# Plan\n<think>\n{reply}"))
    assert page.markdown.endswith(f"## Assistant\n\n### Plan\n\\<think>\n{reply}\n")


@pytest.mark.parametrize(("cut", "closing"), [("1. Run:\n   ```sh\n   ls", "   ```"), ("> - ~~~\n>   a", ">   ~~~")])
def test_a_cut_code_block_is_closed_where_it_stands(cut, closing):
    assert Page(chat_of("How?", cut)).markdown.endswith(f"{cut}\n{closing}\n")


def test_no_mixture_of_markup_reaches_another_message_or_comes_alive():
    pieces = [
        "\n",
        "\n",
        "\n\n",
        "\r",
        " ",
        "   ",
        "\t",
        "```",
        "````",
        "~~~",
        "`",
        "\\",
        "> ",
        "- ",
        "1. ",
        "## ",
        "#",
    ]
    pieces += ["---", "=", "<script>", "<!--", "<b ", ">", "|", "|-|", "![", "[", "]", "]: /a", "(", ")", "a", "\0"]
    chance = random.Random(1)
    for _ in range(300):
        texts = ["".join(chance.choices(pieces, k=12)) for _ in range(2)]
        page = Page(chat_of(*texts, "[a] last", title="Chat"))
        assert [heading for heading, _ in page.messages] == ["User", "Assistant", "User"], texts
        assert (page.messages[-1][1], page.tags - HARMLESS) == ("[a] last", set()), texts
