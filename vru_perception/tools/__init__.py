"""What an engineer runs at a desk. Never imported by a node."""
