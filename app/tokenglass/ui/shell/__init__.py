"""The frame of the main window: its layout, and the dialogs that belong to no panel."""
