"""What the window must show, save and answer. The numbers come from `oracle.py`."""
