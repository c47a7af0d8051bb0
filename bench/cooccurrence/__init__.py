"""Cooccurrence models."""
