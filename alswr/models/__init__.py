"""Fitted models, what they answer, and their file."""
