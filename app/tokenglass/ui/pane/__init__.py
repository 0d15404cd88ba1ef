"""The middle of the window: the header, the transcript and the message box."""
