"""A report as one page that needs no other file. Its scripts build it from JSON."""
