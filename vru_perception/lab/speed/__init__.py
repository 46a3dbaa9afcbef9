"""What `bench` measures: time and memory per stage, and speed beside stock tools."""
