"""Mahout's jobs: its flags and its files, translated onto the ordinary algorithms."""
