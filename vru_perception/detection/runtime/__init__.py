"""ONNX sessions, and the layouts that a model may have."""
