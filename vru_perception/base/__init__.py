"""What every stage shares: arrays, geometry, time, errors and limits."""
