"""Training of the compact pedestrian and cyclist detector."""
