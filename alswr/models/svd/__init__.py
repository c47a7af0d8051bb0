"""The truncated singular value decomposition, as a model."""
