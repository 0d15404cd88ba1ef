"""Finds GPUs, rewrites a graph for one, and checks its numbers against the CPU's."""
