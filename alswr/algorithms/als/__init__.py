"""Alternating least squares: the objective, the half-step, and the loop round it."""
