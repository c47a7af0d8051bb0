"""Pulls vectors towards a learned function of their features, in place of zero."""
