"""Delimited text, and the cutting of any text into blocks of whole records."""
