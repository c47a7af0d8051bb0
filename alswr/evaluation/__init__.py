"""Splits, a model's figures beside a baseline's, and the report."""
