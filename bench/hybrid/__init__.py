"""The hybrid: its lists and its speed."""
