"""What the widgets observe and command: the model, the open chat, the running reply and the selection."""
