"""ALS: its speed and its accuracy."""
