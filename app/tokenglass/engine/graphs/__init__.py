"""The kinds of ONNX graph that the decoder can run, each with the buffers of its cache."""
