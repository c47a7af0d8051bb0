"""The Dataset and its loader, features of items, and generated data."""
