"""Drives in other layouts as bags."""
