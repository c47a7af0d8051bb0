"""Frozen, validated settings, declared once for the CLI, the API and the model file."""
