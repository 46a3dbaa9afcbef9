"""Scoring against labels. Never imported by a node."""
