"""A parser for each kind of file. They run only in the process that `isolation` starts."""
