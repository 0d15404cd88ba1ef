"""The Compare window: two replies, two prompts or two continuations, side by side."""
