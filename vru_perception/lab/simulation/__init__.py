"""Generated drives. Never imported by a node."""
