"""Recommendations from a search engine: its documents, and the queries that rank them."""
