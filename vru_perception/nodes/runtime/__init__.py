"""What the nodes run on."""
