"""Sends, pauses, branches, continues, edits and regenerates through the service, in a process of its own."""

import json
import sys

from tokenglass.chat import plans
from tokenglass.chat.conversation import Conversation
from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice
from tokenglass.service.events import Mailbox
from tokenglass.service.model_host import ModelHost
from tokenglass.service.service import Service

folder, question = sys.argv[1:]
service = Service(ModelHost(ModelChoice(resolve(folder)), Mailbox()))
chat = Conversation(ChatSettings(sampling=Sampling(temperature=0), max_tokens=4), raw=True)
wait, seen, heard = service.mailbox.wait, {}, []
service.started.connect(lambda run: heard.append("started"))
service.finished.connect(lambda run: heard.append("finished"))
service.failed.connect(lambda error: heard.append(str(error)))


def finish(run):
    wait(lambda: run not in service.runs)
    return run.node


service.set_pace(paused=True)
run = service.start(plans.send(chat, question))  # The model is still loading.
wait(lambda: run.waiting)
seen["paused"] = list(run.node.reply.ids)
run.advance([None])
wait(lambda: run.node.reply.ids and run.waiting)
seen["stepped"] = list(run.node.reply.ids)
service.set_pace(paused=False)
first = finish(run)
seen["sent"] = list(first.reply.ids)

seen["continued in place"] = finish(service.start(plans.continue_reply(chat, first))) is first
seen["continued"] = first.reply.ids

runner_up = first.reply.records[2].odds.top[1].id
branch = finish(service.start(plans.branch(chat, first, 2, (runner_up,))))
seen["runner-up"], seen["branch"] = runner_up, branch.reply.ids
seen["forced"] = [record.forced for record in branch.reply.records]

seen["regenerated"] = finish(service.start(plans.regenerate(chat, branch))).reply.ids
seen["replies"] = len(first.parent.children)
finish(service.start(plans.edit_question(chat, first.parent, "Once upon a")))
seen["edited"] = [node.text for node in chat.root.children]

finish(service.start(plans.send(chat, "word " * 9000)))
seen["messages"] = len(chat.path())
service.close()
print(json.dumps(seen | {"heard": heard, "modules": list(sys.modules)}))
