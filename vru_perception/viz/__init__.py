"""Markers, overlays and the report."""
