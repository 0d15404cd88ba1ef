"""Conversations, and one turn from message to reply."""
