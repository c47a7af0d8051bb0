"""Finding which column plays which role, and checking and converting its cells."""
