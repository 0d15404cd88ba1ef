"""Safetensors to ONNX, without torch."""
