from markdown_it import MarkdownIt

from tokenglass.chat.attachment import Attachment


def test_a_fence_inside_the_file_does_not_close_its_block():
    text = "before\n```\ncode\n`````\nafter\n"
    fences = [token for token in MarkdownIt().parse(Attachment("a.md", text).block) if token.type == "fence"]
    assert [fence.content for fence in fences] == [text]
