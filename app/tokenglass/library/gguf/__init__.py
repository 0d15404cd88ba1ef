"""GGUF files, llama.cpp's format, read as the checkpoint that they were made from. docs/gguf.md describes it."""
