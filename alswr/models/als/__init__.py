"""Alternating least squares: its options, its objective, its fitting and its model."""
