"""The text of one message: Markdown or verbatim, streamed, and clickable down to the character."""
