"""Chats in bulk: reading the histories of other programs, and writing and reading our own."""
