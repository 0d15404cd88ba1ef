"""A request's response is the reply to its own prompt, under its own settings, whatever the user does meanwhile."""

import http.client
import json
import select

from tests.ui.random_use.truth.replies import marks_in
from tokenglass.text.reasoning import CLOSING


class Requests:
    """`Replies` checks the logits. This checks that they reached the client that had asked."""

    def __init__(self, user, oracle):
        self.user, self._oracle = user, oracle
        self._written = {}
        user.launched.connect(self._watch)

    def at_rest(self):
        user = self.user
        assert all(select.select([request.connection], [], [], 0)[0] for request in user.requests)
        assert all(exchange.seconds is not None for exchange in user.app.workspace.serving.exchanges)
        assert user.window.requests.list.count() == len(user.app.workspace.serving.exchanges)

    def responses(self):
        while self.user.requests:
            request = self.user.requests.pop()
            with request.connection, http.client.HTTPResponse(request.connection) as response:
                response.begin()
                lines = response.read().decode().replace("data: ", "\n").splitlines()
            parts = [json.loads(line) for line in lines if line.startswith("{")]
            if error := parts[-1].get("error"):
                assert "The model was changed" in error["message"] or "no chat template" in error["message"]
            else:
                self.user.until(lambda mark=request.mark: mark in self._written)
                self._check(request, parts, *self._written.pop(request.mark))

    def _watch(self):
        service, own = self.user.session.service, set()
        service.changed.connect(lambda: own.update(service.runs))
        service.finished.connect(lambda run: own.remove(run) if run in own else self._note(run))

    def _note(self, run):
        """At once, since the user may go on with it in the window."""
        if run.node:
            (mark,) = marks_in(run.node.reply.prompt.text)
            self._written[mark] = run.node.reply, run.node.text, list(run.node.reply.records)

    def _check(self, request, parts, reply, text, records):
        body, template = request.body, self._oracle.model(reply.model).template
        assert {part["model"] for part in parts} == {body.get("model", reply.model.name), reply.model.name}
        assert reply.options.seed == body["seed"] and 0 < len(records) <= body["max_tokens"]
        assert {record.odds.sampling.temperature for record in records} == {body["temperature"]}
        assert not reply.options.constraints and not any(record.forced for record in records)
        choices = [choice for part in parts for choice in part["choices"]]
        if "prompt" in body:
            assert reply.prompt.text == body["prompt"]
            assert "".join(choice["text"] for choice in choices) == text
            return
        thinks = template.can_think and body["chat_template_kwargs"]["enable_thinking"]
        assert reply.prompt.opens_reasoning == thinks and body["messages"][0]["content"] in reply.prompt.text
        messages = [choice.get("message") or choice["delta"] for choice in choices]
        sent = ["".join(one.get(key) or "" for one in messages).strip() for key in ("reasoning_content", "content")]
        assert sent == [part.strip() for part in (text.partition(CLOSING)[::2] if thinks else ("", text))]
