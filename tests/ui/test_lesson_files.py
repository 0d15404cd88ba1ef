"""A teacher's own lesson file: the manual's example, the faults that people make, and opening one in the window."""

import re
from pathlib import Path
from typing import get_type_hints

import pytest
from PySide6.QtWidgets import QFileDialog

from tests.ui.test_tour import plain, wait_for_figures
from tokenglass.errors import InputError
from tokenglass.ui.tour.cues import CUES
from tokenglass.ui.tour.figures.measurements import MEASUREMENTS
from tokenglass.ui.tour.lesson_file import MAX_BYTES, read_chapter

MANUAL = (Path(__file__).parents[2] / "docs" / "lessons.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]
PANELS = ("Next token", "Tokenizer")
LEAST = 'title = "T"\nidea = "I"\nsay = ["Hi"]\n'


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8", newline="\n"):
        path = tmp_path / "week3.toml"
        path.write_text(text, encoding=encoding, newline=newline)
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_as_windows_saves_it(written, encoding):
    chapter = read_chapter(written(EXAMPLE), PANELS)
    assert (chapter.title, chapter.lessons[1].before) == ("Week 3: guessing", (["split", "Zoë Ångström"],))
    assert read_chapter(written(EXAMPLE, encoding, "\r\n"), PANELS) == chapter


FAULTS = [
    ("", "week3.toml is empty"),
    ("version = 2\nquiz = true\n" + LEAST, "week3.toml is for a newer version of Tokenglass"),
    (EXAMPLE.replace('"Finish the rhyme"', "“Finish the rhyme”"), "line 4, column 9). Text must be in straight"),
    (LEAST.replace("= ", "=\xa0"), "line 1, column 8). That line has a no-break space"),
    ("{\\rtf1\\ansi " + LEAST, "saved as rich text"),
    (LEAST.replace("Hi", "C:\\Users"), "Type a backslash twice"),
    (LEAST.replace("Hi", 'Say "hi" now'), "Type a quote inside a text as"),
    (LEAST.replace('"I"', '"One\ntwo"'), "needs three quotes"),
    (f"```toml\n{LEAST}```", "Markdown code fence"),
    (EXAMPLE.replace("panels", "pannels"), "lesson 2: pannels is not a key here. The nearest is 'panels'."),
    (EXAMPLE.replace("is {first}", "is {frist}"), "lesson 1: result names no figure 'frist'. The nearest is 'first'."),
    (EXAMPLE.replace('"second_p"', '"second"'), "bars.{second} names no probability 'second'"),
    (EXAMPLE.replace("[lesson.bars]", "[bars]"), "week3.toml: bars is not a key here"),
    ("[lesson]\n" + LEAST, "lesson must be 1 to 40 tables, each under [[lesson]]"),
    (f"[[lesson]]\n{LEAST}" * 41, "lesson must be 1 to 40 tables"),
    ('title = "T"\nsay = ["Hi"]', "idea is missing"),
    (LEAST.replace('["Hi"]', '"Hi"'), 'say must be a list of 1 to 4 messages, such as ["Hello"]'),
    (LEAST.replace('"Hi"', '" "'), "say[0] must be text of 1 to 2,000 characters"),
    (LEAST + "max_tokens = 0", "max_tokens must be a whole number from 1 to 500"),
    (LEAST + "temperature = nan", "temperature must be a number from 0 to 2"),
    (LEAST + 'panels = ["tokenizer"]', "panels names no panel 'tokenizer'. The nearest is 'Tokenizer'"),
    (LEAST + 'figures = ["eval", "1"]', "figures names no measurement 'eval'"),
    (LEAST + 'figures = ["entropy"]', "figures gives 'entropy' 0 after its name, and it takes 1: control"),
    (LEAST + 'result = "{p}"', "result names no figure 'p'"),
    (LEAST + 'before = [["__init__"]]', "before[0] names no cue '__init__'"),
    (LEAST + 'before = ["split", "Hi"]', "before[0] must be a list of a name and its arguments"),
    (LEAST + "before = [[3]]", "before[0] must be a list that starts with the name of a cue"),
    (LEAST + 'before = [["select", 0]]', "before[0] cannot be 'select', which needs the reply"),
    (LEAST + 'after = [["head", 1, -1]]', "after[0][2] must be a whole number from 0 to 1,023"),
    (LEAST + 'figures = ["shape"]\nafter = [["one_layer", "{token}"]]', "after[0][1] must be a whole number"),
    (LEAST + '[buttons]\nGo = ["steer", "Pirate", 1]', "buttons.Go[1] must be one of The sea, French"),
    (LEAST + 'figures = ["loop"]\n[cases.ending]\neos = "Done"', "cases.ending.cut is missing"),
    (LEAST + "x = " + "[" * 5000, "nested too deeply"),
    (LEAST + "#" * MAX_BYTES, "too large. The limit is 1 MiB"),
    (LEAST + "a." * 5000 + "a = 1", "more than 100 full stops in line 4"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named_by_its_line_or_key(written, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_chapter(written(text), PANELS)


def test_the_manual_lists_every_cue_and_figure():
    assert all(f"`{cue}`" in MANUAL.partition("## Cues")[2] for cue in CUES)
    for name, measurement in MEASUREMENTS.items():
        line = re.search(rf"^\| `{name}` .*", MANUAL.partition("## Measurements")[2], re.MULTILINE)[0]
        figures = set(get_type_hints(get_type_hints(measurement)["return"])) - {"plots"}
        assert set(re.findall(r"`(\w+)`", line)[1:]) == figures


def test_a_teachers_file_runs_in_place_of_the_tour_and_a_bad_one_changes_nothing(app, written):
    tour, column = app.window.tour, app.window.tour.column
    tour.open_lesson_file(written(EXAMPLE.replace("raw = true", "raw = yes")))
    app.until(lambda: "line 6" in app.notice)
    assert not column.isVisible()

    odd = '[[lesson]]\ntitle = "<b>Q&A"\nidea = "<img src=x>"\nsay = ["Hi"]\nmax_tokens = 1\nafter = [["head", 99, 0]]'
    tour.open_lesson_file(written(EXAMPLE.replace('["Hello"]', '["Hello"]\nmax_tokens = 1') + odd))
    app.until(column.isVisible)
    figures = wait_for_figures(app)
    assert (column.chapter.text(), column.count.text(), app.notice) == ("Week 3: guessing", "1 of 3", "")
    assert plain(column.result.text()) == f"The model’s favourite is {figures['first']}."
    assert column.bars.bars[0] == (figures["first"], app.bars()[0].candidate.p_model)

    app.click(column.next)
    wait_for_figures(app)
    app.click(column.buttons[0])
    assert app.window.tokenizer.count.field.text() == "John Smith" and not column.card.isVisible()
    app.click(column.next)
    app.until(lambda: "only layers 0 to 29" in app.notice)
    assert (plain(column.idea.text()), column.contents.lessons[2].text()) == ("<img src=x>", "<b>Q&&A")

    column.contents.open_file.trigger()
    dialog = app.window.findChild(QFileDialog)
    dialog.selectFile(str(written(LEAST + "max_tokens = 1")))
    dialog.accept()
    app.until(lambda: (column.chapter.text(), column.next.text()) == ("week3", "Finish"))
    column.contents.built_in.trigger()
    assert column.title.text() == "The transformer" and not column.contents.built_in.isVisible()
