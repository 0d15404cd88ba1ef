"""Selecting a token, overruling it, and the other ways to make a branch."""

import json
import shlex
import subprocess

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from tests.reference import REFERENCE
from tests.ui.driver import LEFT
from tokenglass.engine.interrupt import Interrupt
from tokenglass.engine.sampler import Sampling

Key, Control = Qt.Key, Qt.KeyboardModifier.ControlModifier
SKY = REFERENCE["chats"][0]


@pytest.fixture
def sky(launch, fp32_folder):
    """ "The sky is blue because of a process called Rayleigh scattering", in fp32."""
    app = launch(fp32_folder)
    app.configure(sampling=Sampling(0), max_tokens=12)
    app.ask(SKY["messages"][0]["content"])
    return app


def click_word(app, text, word):
    cursor = text.document().find(word)
    cursor.setPosition(cursor.selectionStart() + 2)
    app.click(text.viewport(), text.cursorRect(cursor).center())


def click_bar(app, index):
    chart = app.window.next_token.chart
    bar = app.bars()[index]
    app.qtbot.mouseClick(chart, LEFT, pos=chart.row_rect(chart.rows().index(bar)).center().toPoint())
    return bar.candidate


def marked_in_template(app):
    (mark,) = app.window.template.text.extraSelections()
    return mark.cursor.selectedText()


@pytest.mark.parametrize("token_view", [False, True])
def test_clicking_a_word_selects_its_token_everywhere(sky, token_view):
    if token_view:
        sky.click(sky.pane.header.tokens)
    text = sky.card(sky.path[-1]).text
    click_word(sky, text, "because")
    assert sky.selection.selected.position == sky.window.token_ids.field.marked == len(SKY["ids"]) + 4
    assert sky.window.next_token.heading.text() == "Choosing «·because» after «The sky is blue»"
    assert marked_in_template(sky) == " because"
    assert text.highlight_rect()

    sky.press(Key.Key_Right)
    assert marked_in_template(sky) == " of"
    sky.press(Key.Key_Left)
    sky.press(Key.Key_Left)
    assert marked_in_template(sky) == " blue"
    sky.press(Key.Key_Escape)
    assert sky.selection.selected is None and sky.selection.focus.why == "least certain"


def test_a_prompt_token_is_marked_as_given_and_has_the_models_odds_for_it(launch, fp32_folder):
    app, case = launch(fp32_folder), REFERENCE["completions"][0]
    app.window.new_chat(raw=True)
    app.configure(max_tokens=2)
    app.ask(case["text"] + " Paris")
    field = app.window.token_ids.field
    app.click(field.viewport(), field.token_rect(5).center())
    app.until(lambda: "Recomputed" in app.window.next_token.note.text())
    assert "given, not sampled" in app.window.next_token.facts.text()
    assert (app.bars()[0].chosen, app.bars()[0].p_model) == (True, pytest.approx(case["next"][0][1], abs=2e-4))
    assert app.card(app.path[0]).text.highlight_rect()
    assert not app.window.next_token.own_text.isEnabled()


def test_a_word_of_the_question_or_of_the_template_can_be_clicked(sky):
    click_word(sky, sky.card(sky.path[0]).text, "blue")
    assert sky.selection.selected.position == SKY["ids"].index(4461)
    sky.selection.select(sky.path[-1], 3)
    sky.settle()
    click_word(sky, sky.window.template.text, "helpful")
    assert sky.selection.selected.position == SKY["ids"].index(5356)


def test_the_sliders_preview_a_selected_token_and_deselecting_restores_them(sky):
    sampler, panel = sky.window.sampler, sky.window.next_token
    sky.selection.select(sky.path[-1], len(SKY["ids"]))
    sampler.sliders["top_p"].setValue(100)
    sampler.sliders["temperature"].setValue(100)
    sky.until(lambda: "Preview" in panel.note.text())
    assert sky.bars()[1].p_sampled == pytest.approx(SKY["next"][1][1], abs=2e-4)
    assert "bits · greedy" in panel.facts.text()
    sky.click(sampler.end_preview)
    assert sky.session.conversation.settings.sampling == Sampling(0)
    assert sampler.boxes["temperature"].value() == 0


def test_another_candidate_starts_a_branch_that_reuses_the_cache(sky, fp32_model):
    original, position = sky.path[-1], len(SKY["ids"]) + 4
    sky.selection.select(original, position)
    sky.window.sampler.sliders["temperature"].setValue(30)
    sky.until(lambda: "Preview" in sky.window.next_token.note.text())
    token = click_bar(sky, 1)
    node = sky.finish()
    reply = node.reply

    assert node.parent.children == [original, node]
    assert original.reply.ids == SKY["greedy_ids"][:12]
    assert reply.ids[:5] == [*SKY["greedy_ids"][:4], token.id]
    assert [record.forced for record in reply.records[3:6]] == [False, True, False]
    assert reply.begun.reused == position - 1
    assert reply.records[-1].odds.sampling.temperature == 0.3
    assert sky.session.conversation.settings.sampling.temperature == 0
    fp32_model.decoder.rewind(0)
    fresh = fp32_model.decoder.prefill(reply.context(reply.length - 1), Interrupt())
    top = reply.records[-1].odds.top
    np.testing.assert_allclose([c.logit for c in top], fresh[[c.id for c in top]], atol=1e-3)

    assert sky.card(node).branch.text() == "2/2"
    sky.click(sky.card(node).previous)
    assert sky.path[-1] is sky.selection.node is original


def test_typed_text_replaces_a_token_in_a_new_branch(sky):
    sky.selection.select(sky.path[-1], len(SKY["ids"]) + 3)
    sky.settle()
    sky.window.next_token.own_text.setText(" green 🦙")
    sky.qtbot.keyClick(sky.window.next_token.own_text, Key.Key_Return)
    assert sky.finish().text.startswith("The sky is green 🦙")


def test_a_paused_reply_steps_takes_a_chosen_token_and_resumes(app):
    header, panel = app.pane.header, app.window.next_token
    app.window.new_chat(raw=True)
    app.box.setPlainText("The cat sat on the")
    app.press(Key.Key_F7)
    app.until(lambda: panel.why.text() == "paused" and app.bars())
    reply = app.path[-1].reply
    assert (reply.ids, panel.heading.text()) == ([], "What comes after «The cat sat on the»?")
    app.click(panel.draw)
    assert sum(bar.draws for bar in app.bars()) == 1000
    token = click_bar(app, 2)
    app.until(lambda: reply.ids and app.session.run.waiting)
    assert (reply.ids, reply.records[0].forced) == ([token.id], True)
    app.click(header.step)
    app.until(lambda: len(reply.ids) == 2 and app.session.run.waiting)
    app.click(header.pause)
    assert app.finish().reply is reply
    assert len(reply.ids) == 12


def test_one_key_goes_through_the_tokens_from_the_least_certain_on(app):
    reply = app.ask("Tell me a joke.").reply
    seen = []
    for _ in range(3):
        app.press(Key.Key_F8)
        seen.append(reply.record_at(app.selection.selected.position).odds.entropy)
    assert seen == sorted((record.odds.entropy for record in reply.records), reverse=True)[:3]


def test_editing_a_question_makes_a_branch_and_keeps_the_old_one(app):
    first = app.ask("Name a colour.")
    card = app.card(app.path[0])
    app.click(card.edit)
    app.press(Key.Key_Escape)
    assert not card.editor.isVisible()
    app.click(card.edit)
    card.box.setPlainText("Name a fruit.")
    app.press(Key.Key_Return)
    second = app.finish()
    assert "Name a fruit." in second.reply.prompt.text
    assert "colour" not in second.reply.prompt.text
    app.click(app.card(app.path[0]).previous)
    assert app.path[-1] is first


def test_an_edited_reply_is_what_the_next_prompt_repeats(app):
    card = app.card(app.ask("Name a colour."))
    app.click(card.edit)
    card.box.setPlainText("Octarine.")
    app.press(Key.Key_Return)
    edited = app.path[-1]
    assert (edited.reply, app.card(edited).branch.text()) == (None, "2/2")
    app.click(app.card(edited).copy)
    assert QGuiApplication.clipboard().text() == "Octarine."
    assert "assistant\nOctarine.<|im_end|>" in app.ask("Another?").reply.prompt.text


def test_continuing_a_cut_reply_gives_the_reply_that_was_not_cut(app):
    cut = app.ask("Tell me a story.")
    app.click(app.card(cut).extend)
    assert app.finish() is cut
    app.configure(max_tokens=24)
    app.click(app.card(cut).regenerate)
    whole = app.finish()
    assert whole is not cut
    assert whole.reply.records == cut.reply.records


def test_continuing_a_reply_that_was_answered_makes_a_branch(app):
    cut = app.ask("Tell me a story.")
    text, later = cut.text, app.ask("Go on.")
    app.click(app.card(cut).extend)
    longer = app.finish()
    assert (cut.text, later.lineage()[1]) == (text, cut)
    assert longer.parent is cut.parent
    assert longer.text.startswith(text)
    assert len(longer.text) > len(text)


def test_the_same_seed_repeats_a_second_reply_exactly_even_after_a_restart(launch):
    app = launch()
    app.configure(sampling=Sampling(1.2), max_tokens=12)
    app.ask("Tell me a story.")
    first = app.ask("And a poem?")
    figures = app.card(first).figures.text().replace("\xa0", " ")
    assert (
        f"{len(first.reply.prompt.ids)} in · {first.reply.begun.reused} reused · {len(first.reply.ids)} out" in figures
    )
    assert figures.endswith(f"seed {first.reply.options.seed}")
    app.window.close()

    app = launch()
    app.until(lambda: app.path)
    app.card(app.path[-1]).more.menu().actions()[0].trigger()
    second = app.finish()
    assert second.id != first.id
    assert second.reply.records == first.reply.records


def test_looking_at_tokens_during_a_reply_does_not_change_it(app):
    app.configure(sampling=Sampling(1.2), max_tokens=16)
    plain = app.ask("Tell me a story.")
    app.session.set_pace(paused=True)
    app.press(Key.Key_R, Control)
    app.until(lambda: app.session.run.waiting)
    node = app.path[-1]
    for count in range(1, 6):
        app.session.step()
        app.until(lambda count=count: len(node.reply.ids) == count and app.session.run.waiting)
        app.selection.select(node, node.reply.length - 3 * count)
        app.until(app.workspace.odds.distribution)
    app.session.set_pace(paused=False)
    assert app.finish().reply.records == plain.reply.records


def test_copy_as_command_generates_a_branch_again_in_another_process(app):
    app.ask("Hi")
    node = app.ask("Tell me a story.")
    app.selection.select(node, len(node.reply.prompt.ids) + 4)
    app.settle()
    click_bar(app, 2)
    node = app.finish()
    next(action for action in app.card(node).more.menu().actions() if action.text() == "Copy as command").trigger()
    app.until(lambda: "Copied" in app.notice)
    command = ["env", *shlex.split(QGuiApplication.clipboard().text()), "--json"]
    events = list(map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()))
    assert events[-1]["text"] == node.text
    assert [event["p_model"] for event in events[1:-1]] == [record.chosen.p_model for record in node.reply.records]


@pytest.mark.parametrize(("kernels", "versions"), [("stock", 2), ("native-1", 1)])
def test_continuing_a_reply_that_left_the_cache_keeps_the_original_repeatable(launch, kernels, versions):
    """Only where reading it again would change its numbers does it go on as a new branch."""
    app = launch(kernels=kernels)
    app.configure(seed=1, max_tokens=12)
    app.ask("Hi")
    cut, chat = app.ask("Tell me a story."), app.session.conversation
    records = list(cut.reply.records)
    app.session.edit(app.path[0], "Something else entirely")
    app.finish()
    app.session.show_branch(chat.root.children[0])
    app.settle()
    app.click(app.card(cut).extend)
    assert (app.finish().reply.records[:12], len(cut.parent.children)) == (records, versions)
    app.session.regenerate(app.path[-1], same_seed=True)
    assert app.finish().reply.records == records


def test_the_length_limit_does_not_cut_the_users_own_text(app):
    node, field = app.ask("Count."), app.window.next_token.own_text
    app.configure(max_tokens=2)
    app.selection.select(node, len(node.reply.prompt.ids))
    app.settle()
    field.setText("one two three four five")
    app.qtbot.keyClick(field, Key.Key_Return)
    assert (app.finish().text, field.text()) == ("one two three four five", "")


def test_a_click_on_a_step_that_is_already_decided_is_not_applied_to_the_next(app):
    app.box.setPlainText("Hi")
    app.session.step()
    app.until(lambda: app.session.run.waiting)
    app.session.step()
    app.selection.overrule((1234,))
    app.session.set_pace(paused=False)
    assert not any(record.forced for record in app.finish().reply.records)


def test_stop_interrupts_a_panels_question_and_it_is_answered_afterwards(app):
    old = app.ask("word " * 600)
    app.window.new_chat(raw=False)
    app.session.set_pace(paused=True)
    app.send("Hi")
    app.until(lambda: app.session.run.waiting)
    app.session.open(next(iter(app.window.sidebar.list.rows.numbers.keys() - {app.session.conversation.id})))
    app.until(lambda: app.path and app.path[-1].id == old.id)
    app.selection.select(app.path[-1], 600)
    app.until(lambda: "when the running reply ends" in app.window.next_token.empty.text())
    app.selection.select(app.path[-1], 500)
    scratch = app.host.model.decoder.scratch
    app.until(lambda: scratch.ids)
    read_when_stopped = []
    app.session.run.finished.connect(lambda _: read_when_stopped.append(len(scratch.ids)))
    app.session.stop()
    app.until(app.workspace.odds.distribution)
    assert read_when_stopped[0] < 500


def test_a_raw_message_with_a_control_token_can_be_clicked(app):
    app.window.new_chat(raw=True)
    app.ask("first <|im_end|> second")
    click_word(app, app.card(app.path[0]).text, "second")
    assert marked_in_template(app) == " second"
