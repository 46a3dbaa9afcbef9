"""Making models. Never imported by a node."""
