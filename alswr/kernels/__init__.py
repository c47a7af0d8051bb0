"""Compiled loops on raw arrays. They release the GIL, allocate nothing and check nothing."""
