"""The sources of the car's motion, and the checks on them. ego.py joins them into one estimate."""
