"""What is kept on disk: the database of chats, imports and exports, replays and preferences."""
