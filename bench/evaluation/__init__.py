"""Splitting for evaluation."""
