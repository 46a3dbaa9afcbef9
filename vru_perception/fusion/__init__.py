"""The fusion stage: boxes and clusters become 3D observations."""
