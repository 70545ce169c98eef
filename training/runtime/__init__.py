"""Runs trained networks without torch: in ONNX Runtime and numpy, from the arrays of a model file."""
