"""Things of a body's size among a radar's returns, and where the radar can see."""
