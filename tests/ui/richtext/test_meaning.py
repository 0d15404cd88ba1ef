"""Formatting never changes what a text means."""

import pytest

from tokenglass.text.reasoning import find_reasoning


def bold_text(view):
    block = view.document().begin()
    return "".join(
        block.text()[each.start : each.start + each.length]
        for each in block.textFormats()
        if each.format.toCharFormat().fontWeight() > 500
    )


def cells_of(view):
    (table,) = view.document().rootFrame().childFrames()
    return [table.cellAt(1, column).firstCursorPosition().block().text() for column in range(table.columns())]


@pytest.mark.parametrize(
    "text",
    [
        "The volume is 2*3*4 = 24 cubic metres.",
        "In Python, x**2 + y**2 is the squared length, and a**b + c**d is not.",
        "(a+b)*(c+d)*(e+f), 2**-1 + 3**-2, f(x)**(1/2) * g(x)**(1/3), 5%*2%*3 and 2 *3 + 4* 5",
        "体积是长*宽*高，面积是边长**2 + 宽**2",
        "z^* and w^*, A* and B*, f'*g'*h",
        "Put it in __init__.py, __main__ or __pycache__/, and call my_long_name, _private_() or self.__dict__.",
        "def f(*args, **kwargs): return g(*args,**kwargs)",
        "char *p = (char*)q;",
        "Match *.py,*.txt or *.* in **/*.js and src/**/test/**/a, or /tmp/*/a/*/b and /a/_b_/c.",
        r"Look in C:\Users\pat\.config, C:\_old\*.txt, D:\$Recycle.Bin, src\*.py, ..\_build and \\server\share\#1.",
        r"The pattern ^\d+\.\d+\s\[a-z\]\+\?$ and a\|b, with \{1, 2\}.",
        r"As shown in \[1\] and \[the appendix\] \(see above\).",
        "make all \\\n  --keep-going",
        "def f(x):\n    # double it\n    return x",
        "12\n+ 30\n- 7",
        ">>> 1 + 1\n>= 5\n>3",
        "Use <br> to break a line.",
    ],
)
def test_arithmetic_names_paths_and_patterns_are_shown_as_written(view, text):
    view.set_markdown(text)
    assert view.toPlainText() == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("*2*3* is *six*, (*really*) and _so_ on", "2*3 is six, (really) and so on"),
        ("**x**2 + y**2** and **P**arentheses", "x**2 + y**2 and Parentheses"),
        ("**.env**, **/etc/hosts**, **a**/**b**, **__init__.py**", ".env, /etc/hosts, a/b, __init__.py"),
        ('***both*** __two words__ "*quoted*" *Done.*', 'both two words "quoted" Done.'),
        (r"my\_name costs \$5 \*each\*", "my_name costs $5 *each*"),
        ("1\\. one\n\\- two", "1. one\n- two"),
    ],
)
def test_markup_that_is_plainly_meant_is_still_read(view, text, shown):
    view.set_markdown(text)
    assert view.toPlainText() == shown


@pytest.mark.parametrize(
    ("before", "bold", "after"),
    [
        ("", "光合作用（photosynthesis）", "是植物制造养分的过程。"),
        ("答えは", "「富士山」", "です。"),
        ("", "注意：", "请先保存文件。"),
        ("", "普通", "的加粗。"),
        ("使用Python", "非常", "简单"),
        ("정답은 ", "서울(Seoul)", "입니다"),
        ("增长了", "50%", "左右"),
        ("", "Note:", "save first"),
    ],
)
def test_bold_needs_no_spaces_beside_punctuation(view, before, bold, after):
    view.set_markdown(f"{before}**{bold}**{after}")
    assert (view.toPlainText(), bold_text(view)) == (before + bold + after, bold)


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("Swim<br>Read<BR/>**Cook** <br /> Eat", "Swim\u2028Read\u2028Cook \u2028Eat"),
        ("`a<br>b`", "a<br>b"),
        ("<br>", "<br>"),
        ("`a \\| b`", "a | b"),
    ],
)
def test_a_break_tag_breaks_a_cells_line_unless_it_is_the_subject(view, cell, shown):
    view.set_markdown(f"| Day | Plan |\n|---|---|\n| Monday | {cell} |")
    assert cells_of(view) == ["Monday", shown]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("markdown", "# Kettle\n\nInstall it:\n\n```bash\nmake install\n```\n\n## Use\nPress the button."),
        ("md", "Install it:\n```\nmake install\n```\nThen:\n```sh\nrun\n```"),
        ("text", "```python\nx = 1\n```"),
        ("python", 'HELP = """\n```sh\nls\n```\n"""'),
        ("python", "for x in y:"),
        ("python", "x = 1\n```python\nx = 2"),
    ],
)
def test_a_code_block_ends_at_its_own_fence(view, language, code):
    view.set_markdown(f"```{language}\n{code}\n```\n\nThat is **all**.")
    assert view.toPlainText() == f"{language}\n{code}\nThat is all."


@pytest.mark.parametrize("thought", ["Seven and five make twelve.\n", "Twelve.", ""])
def test_a_closing_tag_alone_ends_reasoning(view, thought):
    view.set_markdown(f"{thought}</think>\n\nIt is **12**.")
    assert view.toPlainText() == "Reasoning\n" * bool(thought) + "It is 12."


@pytest.mark.parametrize(
    "text",
    [
        "Models end their reasoning with </think> and then answer.",
        "The tag is `</think>`.",
        "Like this:\n```\nHm.\n</think>\n```",
        "It opens with <think>.\n</think>\n\ncloses it.",
        "There are two tags.\n</think> is the second.",
    ],
)
def test_a_closing_tag_that_is_talked_about_hides_nothing(text):
    assert find_reasoning(text, opened=False) is None
