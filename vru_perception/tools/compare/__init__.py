"""What changed between two replays of the same drives."""
