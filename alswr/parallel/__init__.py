"""The group of ranks, its exchanges, its threads, and how it fails together."""
