"""Person-like shapes among the clusters of a scan."""
