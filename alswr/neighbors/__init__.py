"""Exact nearest neighbours among sparse or dense rows."""
