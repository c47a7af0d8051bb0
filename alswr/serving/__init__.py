"""Ways to put a model's lists in front of an application."""
