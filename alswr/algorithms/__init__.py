"""Distributed algorithms on partitioned matrices. They neither read nor write files."""
