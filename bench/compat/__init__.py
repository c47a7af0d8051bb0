"""Mahout's jobs beside Mahout."""
