"""The model's thread, its queue of jobs and the running reply. It needs no window."""
