"""Fits the detector to a rig, from drives that nobody has labelled."""
