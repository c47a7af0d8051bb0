"""Products of sharded tables, and their exact top-K. It knows nothing of models."""
