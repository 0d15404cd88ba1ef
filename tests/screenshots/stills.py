"""The manual's pictures. Each function arranges the window, and may return another widget to show in its place."""

from concurrent.futures import ThreadPoolExecutor

from PIL import ImageQt

from tests.benchmarks.window import ask, until, wait
from tests.document_files import HANDBOOK
from tests.local_server import post
from tokenglass.chat.settings import ChatSettings
from tokenglass.documents.retriever import shared_retriever
from tokenglass.engine.sampler import Sampling
from tokenglass.storage.server_settings import ServerSettings

BRIDGE = (
    "The old bridge opened in 1971. The first survey was done by Karlsvik Engineering. The repair starts in May and "
    "costs four million. The contract went to a firm from Luleå, whose name is not yet public. "
    "Who is repairing the bridge?"
)


def photograph(widget):
    return ImageQt.fromqpixmap(widget.grab()).convert("RGB")


def save_still(widget, path):
    wait(6000)  # The deeper panels compute in the background.
    photograph(widget).save(path, optimize=True)


def likeliest_reply(window, text):
    session = window.workspace.session
    session.new_chat(ChatSettings(sampling=Sampling(0), max_tokens=300))
    session.send(text)
    until(lambda: session.run is None)
    return session.conversation.path()[-1]


def select_word(window, node, word):
    window.workspace.selection.select_character(node, node.text.index(word))


def generation(window):
    for question in ("Write a short poem about a lighthouse", "Explain recursion like I'm 5"):
        ask(window, question, 16)
    node = ask(window, "Why is the sky blue?", 200)
    window.workspace.selection.select(node, node.reply.by_uncertainty()[0])


def sources(window):
    select_word(window, likeliest_reply(window, BRIDGE), "Karlsvik")
    window.show_view("Sources")


def picture(window):
    select_word(window, likeliest_reply(window, "Where is the Eiffel Tower?"), "Paris")
    window.show_view("Model")
    wait(500)
    window.toggle_wide()
    window.picture.show_layer(23)
    return window.picture


def attention(window):
    likeliest_reply(window, "What is attention in a transformer? Answer in two sentences.")
    window.show_view("Attention")
    window.attention.show_text("The cat sat on the mat because it was tired.", 7)
    window.attention.pick(11, 4)  # The head in which "it" looks most at "cat".


def layers(window):
    select_word(window, likeliest_reply(window, "Where is the Eiffel Tower?"), "Paris")
    window.show_view("Layers")
    until(lambda: window.layers.lens.lens)


def embeddings(window):
    likeliest_reply(window, "What is a word embedding? Answer in two sentences.")
    window.workspace.theme.choose("dark", 1)
    window.show_view("Embeddings")
    window.embeddings.show_map("king queen Paris London dog cat", "neighbours")


def documents(window):
    workspace, composer = window.workspace, window.pane.composer
    workspace.session.new_chat(ChatSettings(sampling=Sampling(0)))
    window.toggle_panels()
    composer.attach([HANDBOOK])
    until(lambda: workspace.draft.tokens.long)
    (index,) = shared_retriever().indexes(workspace.draft.tokens.long)
    until(lambda: index.complete)
    composer.box.setPlainText("How heavy can my suitcase be?")
    composer.action.click()
    until(lambda: workspace.session.conversation.path() and workspace.session.run is None)
    window.pane.transcript.cards[workspace.session.conversation.path()[-1]].passages.toggle.click()


def mathematics(window):
    window.toggle_panels()
    likeliest_reply(window, "Write the quadratic formula in LaTeX, and a three-line Python function for it.")


def tour(window):
    window.tour.start()
    window.tour.turn_to([lesson.title for lesson in window.tour.lessons].index("Attention looks back"))


def models(window):
    return window.models()


def request(window):
    serving = window.workspace.serving
    serving.configure(True, ServerSettings(port=0))
    until(lambda: serving.url)
    mood = {"type": "object", "properties": {"mood": {"enum": ["happy", "angry"]}}, "required": ["mood"]}
    form = {"type": "json_schema", "json_schema": {"name": "mood", "schema": mood | {"additionalProperties": False}}}
    for day, review in (("Monday", "Lovely soup!"), ("Tuesday", "We waited an hour, and the soup was cold.")):
        system = {"role": "system", "content": f"Today is {day}. Give the mood of each review as JSON."}
        body = {"messages": [system, {"role": "user", "content": review}], "response_format": form, "temperature": 0}
        with ThreadPoolExecutor() as pool:
            response = pool.submit(post, serving.url, "chat/completions", body, user_agent="review-sorter")
            while not response.done():
                wait(200)
    serving.open(serving.exchanges[-1])
    wait(500)
    select_word(window, window.workspace.session.conversation.path()[-1], "mood")


STILLS = {
    arrange.__name__: arrange
    for arrange in (
        *(generation, sources, picture, attention, layers, embeddings),
        *(documents, mathematics, tour, models, request),
    )
}
