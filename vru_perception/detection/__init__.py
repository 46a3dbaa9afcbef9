"""The detection stage: all work on pixels and raw points."""
