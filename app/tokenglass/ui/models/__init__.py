"""The model manager: the window in which models are installed, chosen and removed, and a device is picked."""
