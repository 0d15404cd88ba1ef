"""Formulas: which text is one, how it is set, and how it stays tied to its source."""

import dataclasses
import subprocess
import sys

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QApplication

from tokenglass.ui.richtext.maths.latex import DEEPEST_FORMULA, LONGEST_FORMULA
from tokenglass.ui.richtext.maths.pictures import typeset

PICTURE = "\ufffc"


@pytest.fixture
def show(qtbot, view):
    def show(text):
        view.set_markdown(text)
        qtbot.waitUntil(lambda: view.complete, timeout=60_000)
        return view.toPlainText().replace(PICTURE, "■")

    return show


def span_of(text, part):
    return text.index(part), text.index(part) + len(part)


def copied(view):
    view.selectAll()
    view.copy()
    return QApplication.clipboard().text()


def ink(view, box):
    """The pixels that are mostly covered. The widget's own background is transparent."""
    image = view.grab(box).toImage()
    pixels = ((x, y) for x in range(image.width()) for y in range(image.height()))
    return {pixel: image.pixelColor(*pixel) for pixel in pixels if image.pixelColor(*pixel).alpha() > 100}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"The area is \(A = \pi r^2\), and the set is \(\{1, 2\}\).", "The area is ■, and the set is ■."),
        ("\\[\nv = 3\\,\\text{m/s} \\cdot 50\\%\n\\]", "■"),
        ("$$\nM = \\begin{pmatrix} 1 & 2 \\\\ 3 & 4 \\end{pmatrix}\n$$", "■"),
        ("So:\n\\[\ny\n=\na\n- b\n\\]\nholds.", "So:\n■\nholds."),
        ("So \\[\ny\n- b\n\\] holds.", "So \n■\n holds."),
        ("\\begin{align}\na &= b \\\\\n&= c\n\\end{align}", "■"),
        (r"\begin{equation}f = \begin{cases} 1 & x > 0 \\ 0 & x \le 0 \end{cases}\end{equation}", "■"),
        ("The $n$th is $ x^2 $, or $$x$$ and $x$$, at $5$.", "The ■th is ■, or ■ and $x$$, at ■."),
        (r"It costs $5, so $x = \$5$.", "It costs $5, so ■."),
        ("设$x$为**$a_1 * b_1$**的值", "设■为■的值"),
    ],
)
def test_formulas_are_typeset(show, text, shown):
    assert show(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Tea costs $3 and cake costs $5.",
        "From $5-$10, $5/$6, US$7 to A$8, or $ 5 + $ 3 = $ 8.",
        "It was $5 and is now 10$, or 5$ and 6$.",
        "苹果$5，香蕉$。",
        "Rated $, $$ or $$$, and $$ - cheap.",
        "Set $PATH:$HOME/$USER, ${A}${B}, $(CC)$(X), $a=$b and $_GET[$x].",
        r"$\unknown{a_1} * b_1 * c$ and \(\frac{1}{2\) and $x^$ and \(\text{你好}\)",
        "\\[\n\\unknown{*a*}\n- b \\\\\n\\]",
        "$$\n\\frac{a_1}{b_1} \\\\\n- *c* \\_",
        "$a % b$ and $\\def\\a{\\a\\a}\\a$ and $\\left(\\rule{1em}{99999999em}\\right)$",
        "$" + "x+" * (LONGEST_FORMULA // 2) + r" *y* \_ x$",
        "\\[\n" + "- x + *y* + 1234567890\n" * (LONGEST_FORMULA // 20) + "\\]",
        "$" + "{" * (DEEPEST_FORMULA + 1) + "x" + "}" * (DEEPEST_FORMULA + 1) + "$",
        "$" + r"\sqrt{" * 7 + "x+" * 100 + "x" + "}" * 7 + "$",
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_prices_and_formulas_that_cannot_be_typeset_stay_as_written(view, show, text):
    assert show(text) == text
    assert copied(view) == text


def test_code_holds_no_formulas(show):
    assert (
        show('`$x$` and `$$`\n- a\n```python\npattern = "\\(x\\)"\n```')
        == '$x$ and $$\n• a\npython\npattern = "\\(x\\)"'
    )


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("50% + x", r"50\% + x"),
        (r"a \not= b", r"a \neq b"),
        (r"\color{blue} x \label{a} \nonumber", "x"),
        (r"\begin{align} a &= b \\[2pt] &= c \\ \end{align}", r"\begin{align*} a &= b \\ &= c \end{align*}"),
        (r"\text{\$}", r"\$"),
    ],
)
def test_variants_are_set_like_their_plain_forms(written, meant):
    one, other = (typeset(latex, display=True) for latex in (written, meant))
    assert one.svg.count(b"<path") == other.svg.count(b"<path")
    assert (one.width, one.ascent) == pytest.approx((other.width, other.ascent), abs=0.1)


def test_an_array_keeps_its_rules_and_its_last_row():
    svg = typeset(r"\begin{array}{c|c} a & b \\ \hline c & \end{array}", display=True).svg
    assert (svg.count(b"<path"), svg.count(b"<rect")) == (3, 2)


def test_streaming_ends_as_setting_the_whole_text_does(qtbot, make_view):
    text = "A $x$ b\n\n- c\n  $$\n  \\frac{a}{b}\n  $$\n\n| $|x|$ | b |\n|-|-|\n| $y$ | $z$ |\n| | c |\n\nEnd $x_1$"
    whole, streamed = make_view(), make_view()
    whole.set_markdown(text)
    qtbot.waitUntil(lambda: whole.complete, timeout=60_000)
    for end in range(len(text) + 1):
        streamed.set_markdown(text[:end])
    qtbot.waitUntil(lambda: streamed.complete, timeout=60_000)
    assert whole.toPlainText().count(PICTURE) == 6
    assert streamed.grab().toImage() == whole.grab().toImage()
    assert copied(whole) == "A $x$ b\n\n• c\n$$\n\\frac{a}{b}\n$$\n\n$|x|$\tb\n$y$\t$z$\n\tc\n\nEnd $x_1$"


def test_a_selection_survives_a_picture_arriving_before_it(view, show):
    text = r"A $q_{17} + w$ then some words"
    view.set_markdown(text)
    assert view.toPlainText() == text
    assert view.find("some")
    assert show(text) == "A ■ then some words"
    assert (view.textCursor().selectedText(), view.selected_span()) == ("some", span_of(text, "some"))


@pytest.mark.parametrize("start", ["🦙 a", "שלום", "| a |\n|-|\n| b"])
def test_clicks_marks_and_the_menu_find_a_formulas_source(qtbot, view, show, start):
    text, clicks = start + r" $\dfrac{a}{b} + c$ W", []
    view.clicked.connect(clicks.append)
    show(text)
    formula, after = view.span_rect(span_of(text, "frac")), view.span_rect(span_of(text, "W"))
    assert formula == view.span_rect(span_of(text, "+ c"))
    assert len(ink(view, formula)) > 20
    for box in (formula, after):
        qtbot.mouseClick(view.viewport(), Qt.LeftButton, pos=box.center())
    assert clicks == [text.index("$"), text.index("W")]
    actions = view.context_menu(QPointF(formula.center())).actions()
    next(action for action in actions if action.text() == "Copy formula").trigger()
    assert QApplication.clipboard().text() == r"$\dfrac{a}{b} + c$"


def test_a_formula_takes_the_strongest_tint_of_its_tokens(view, show):
    show(r"a $x \qquad y$")
    view.set_overlay([(2, 4, QColor(0, 0, 255, 90)), (4, 8, QColor("red")), (8, 14, QColor(0, 255, 0, 90))])
    assert view.grab().toImage().pixelColor(view.span_rect((2, 14)).center()) == QColor("red")


def test_a_formula_stands_on_the_baseline_in_the_colour_of_the_text(view, show, style):
    font = QFont(view.font())
    font.setPixelSize(30)
    view.setFont(font)
    view.set_style(dataclasses.replace(style, text=QColor("#008000")))
    for text in (r"H $\mathrm{H}$", r"H $\mathrm{H}$ $\dfrac{a}{b}$"):
        show(text)
        letter, formula = (ink(view, view.span_rect(span)) for span in ((0, 1), (2, 4)))
        assert max(y for _, y in formula) == pytest.approx(max(y for _, y in letter), abs=1)
        assert QColor("#008000") in formula.values()


def test_a_tall_formula_clears_the_lines_around_it(view, show):
    text = r"above" + "\n" + r"a $\begin{pmatrix} 1 \\ 2 \\ 3 \end{pmatrix}$" + "\nbelow"
    show(text)
    above, formula, below = (view.span_rect(span_of(text, part)) for part in ("above", "pmatrix", "below"))
    assert formula.height() > 2 * above.height()
    assert above.center().y() < formula.top() < formula.bottom() < below.center().y()


def test_a_wide_formula_shrinks_and_then_gives_way_to_its_source(view, show):
    text = "$$" + "+".join("abcdefghijkl") + "$$"
    show(text)
    natural = view.span_rect((0, 2)).width()
    for width, shown in ((natural - 30, "■"), (natural // 3, text), (480, "■")):
        view.resize(width, view.height())
        assert show(text) == shown
        assert view.rect().contains(view.span_rect((0, 2)).topRight())
    assert view.span_rect((0, 2)).width() == pytest.approx(natural, abs=1)


def test_the_widget_is_imported_without_ziamath():
    check = "import sys, tokenglass.ui.richtext.view; sys.exit('ziamath' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
