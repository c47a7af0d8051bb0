"""Top lists for users."""
