"""report.html: one self-contained page on a replayed drive."""
