"""The list of saved chats."""
