"""Markers, overlays and video."""
