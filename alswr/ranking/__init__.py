"""From a request and a model's scores to lists: histories, the catalogue and rules."""
