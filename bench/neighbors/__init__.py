"""Exact neighbours of dense and sparse rows."""
