"""The truncated SVD."""
