"""The sync stage: sensor streams, clocks, calibration and the car's motion."""
