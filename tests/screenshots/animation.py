"""The README's animation: the real window, a frame at a time, with a caption under it."""

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from tests.benchmarks.window import until, wait
from tests.screenshots.stills import BRIDGE, likeliest_reply, photograph, select_word
from tokenglass.chat.settings import ChatSettings
from tokenglass.ui.panels.odds_chart import Bar

QUESTION = "Why is the sky blue? Answer in two sentences."


class Film:
    def __init__(self, window):
        self.window, self.frames, self.durations = window, [], []
        self.caption = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.caption.setStyleSheet("background: #1f2430; color: white; font-size: 24px")
        self.caption.setFixedSize(window.width(), 56)

    def shoot(self, milliseconds):
        window, caption = photograph(self.window), photograph(self.caption)
        frame = Image.new("RGB", (window.width, window.height + caption.height))
        frame.paste(window)
        frame.paste(caption, (0, window.height))
        self.frames.append(frame)
        self.durations.append(milliseconds)

    def shoot_reply(self):
        while self.window.workspace.session.run:
            wait(130)
            self.shoot(260)
        wait(1000)
        self.shoot(1200)

    def save(self, path):
        """With one palette for all frames, only what changes is stored."""
        width, height = self.frames[0].size
        stills = [frame for frame, duration in zip(self.frames, self.durations, strict=True) if duration > 1000]
        strip = Image.new("RGB", (width, height * len(stills)))
        for index, frame in enumerate(stills):
            strip.paste(frame, (0, height * index))
        palette = strip.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
        first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in self.frames)
        first.save(path, save_all=True, append_images=rest, duration=self.durations, loop=0, optimize=True)


def animation(window, path):
    film, session, selection = Film(window), window.workspace.session, window.workspace.selection
    session.new_chat(ChatSettings(seed=1, max_tokens=90))

    film.caption.setText("Chat with a real language model, offline")
    for typed in range(5, len(QUESTION) + 5, 5):
        window.pane.composer.box.setPlainText(QUESTION[:typed])
        wait(100)
        film.shoot(120)
    window.pane.composer.action.click()
    until(lambda: session.run)
    film.shoot_reply()

    film.caption.setText("Click any word to see what else it could have been")
    select_word(window, session.conversation.path()[-1], "shorter")
    wait(1500)
    film.shoot(2600)

    film.caption.setText("Move the temperature, and watch the odds change")
    box = window.sampler.boxes["temperature"]
    for tenths in (*range(7, 1, -1), *range(2, 15), *range(14, 6, -1)):
        box.setValue(tenths / 10)
        wait(200)
        film.shoot(130)

    film.caption.setText("Choose another word, and the reply goes on from there")
    other = next(row for row in window.next_token.chart.rows() if isinstance(row, Bar) and not row.chosen)
    selection.overrule((other.candidate.id,))
    until(lambda: session.run)
    film.shoot_reply()
    film.shoot(1400)

    film.caption.setText("Ask why it said that")
    select_word(window, likeliest_reply(window, BRIDGE), "Karlsvik")
    window.show_view("Sources")
    wait(6000)
    film.shoot(4500)

    film.caption.setText("Look inside the transformer, with its real numbers")
    window.show_view("Model")
    wait(3000)
    film.shoot(2600)
    window.toggle_wide()
    window.picture.show_layer(23)
    wait(3000)
    film.shoot(3600)
    film.save(path)
