"""The public functions: resolve the ranks, read, compute, and return a model or a table."""
