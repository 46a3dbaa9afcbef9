"""People in images: boxes, their carrying between frames, and poses."""
