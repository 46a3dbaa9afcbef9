"""The ground, clusters and person-like shapes in a scan."""
