"""Serving from search engines."""
