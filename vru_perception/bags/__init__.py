"""Reading, writing, importing, checking and replaying bags."""
