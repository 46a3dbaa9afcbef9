"""Measures a rig from a drive, with no target and no people."""
