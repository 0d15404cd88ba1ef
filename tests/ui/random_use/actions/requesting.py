"""Another program sends requests to the window's server, and the user looks at them."""

import socket
from dataclasses import dataclass

from tests import local_server
from tests.ui.random_use.actions.chatting import choice
from tests.ui.random_use.user import TEXTS, usable
from tokenglass.chat.conversation import Conversation


@dataclass
class Request:
    """Its `mark` is in its prompt, and is the name of its client."""

    mark: str
    body: dict
    connection: socket.socket


def request(user):
    if not (url := user.app.workspace.serving.url):
        return
    mark, pick = Conversation().id, user.random.choice
    text = f"{mark} {pick(TEXTS)}"
    body = {"max_tokens": pick((1, 8, 30, 100)), "seed": user.random.randrange(1000), "stream": user.maybe(0.5)}
    body |= {"temperature": pick((0, 0.9))} | ({"model": choice(user).source.name} if user.maybe(0.2) else {})
    if user.maybe(0.3):
        route, body["prompt"] = "completions", text
    else:
        route, body["messages"] = "chat/completions", local_server.user(text)
        body["chat_template_kwargs"] = {"enable_thinking": user.maybe(0.5)}
    user.requests.append(Request(mark, body, local_server.send(url, route, body, mark)))


def disconnect(user):
    if not user.requests:
        request(user)
        user.qtbot.wait(user.random.choice((1, 10)))
    if user.requests:
        user.requests.pop(user.random.randrange(len(user.requests))).connection.close()


def open_request(user):
    rows = user.window.requests.list
    if usable(rows):
        rows.itemClicked.emit(rows.item(user.random.randrange(min(rows.count(), 2))))
    if exchange := user.app.workspace.serving.opened:
        user.inherited[user.chat.id] = {exchange.client}


def fork(user):
    marks = user.marks(user.chat)
    if user.press(user.app.pane.request.fork):
        user.inherited[user.chat.id] = marks
    else:
        open_request(user)


def forget_requests(user):
    user.press(user.window.requests.clear)


WEIGHTS = {request: 5, disconnect: 1, open_request: 2, fork: 1.5, forget_requests: 0.3}
