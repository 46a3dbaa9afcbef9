"""What starts, watches and ends the nodes."""
