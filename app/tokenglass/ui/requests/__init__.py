"""The local server in the window: its settings, and other programs' requests."""
