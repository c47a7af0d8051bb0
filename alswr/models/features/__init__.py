"""What is known of items apart from who used them, as rows of numbers."""
