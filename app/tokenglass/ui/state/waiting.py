"""Messages that were sent during a reply. Each joins its chat at once, where it is saved, and waits for its turn."""

from tokenglass.chat.conversation import Conversation, Node
from tokenglass.errors import InputError


class WaitingMessages:
    """One for each chat at most, in the order that they were sent."""

    def __init__(self) -> None:
        self._chats: dict[Node, Conversation] = {}

    def __contains__(self, node: Node) -> bool:
        return node in self._chats

    @property
    def chats(self) -> list[Conversation]:
        return list(self._chats.values())

    def add(self, chat: Conversation, question: Node) -> None:
        if chat.last in self:
            raise InputError("A message is already waiting in this chat. Send this one when that has its reply.")
        self._chats[chat.add(chat.last, question)] = chat

    def replace(self, old: Node, new: Node) -> None:
        """An edit of a waiting message takes its place."""
        self._chats = {new if node is old else node: chat for node, chat in self._chats.items()}

    def take(self) -> tuple[Conversation, Node] | None:
        """The first that has been neither deleted nor answered meanwhile."""
        for question in list(self._chats):
            chat = self._chats.pop(question)
            if not (question.deleted or question.children):
                return chat, question
        return None

    def drop(self, chat_id: str | None = None) -> None:
        """Those of one chat, or all. They stay in their chats, unanswered."""
        self._chats = {node: chat for node, chat in self._chats.items() if chat_id not in (None, chat.id)}
