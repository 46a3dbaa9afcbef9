"""Training of the model that forecasts paths and motion states."""
