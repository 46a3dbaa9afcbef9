"""The ONNX layouts that a detector may have: ours, and those of other projects' exporters."""
