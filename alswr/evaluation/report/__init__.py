"""Self-contained HTML pages about a result. Only writing one needs the `report` extra."""
