"""Reads foreign models: ONNX decoders that someone else exported."""
