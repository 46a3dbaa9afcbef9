"""Trains the road head on the frozen features of a detector."""
