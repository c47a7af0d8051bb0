"""Cooccurrence: its options, its indicators, how they vote, and its model."""
