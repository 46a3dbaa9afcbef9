"""What makes and scores the product. Never imported by a node."""
