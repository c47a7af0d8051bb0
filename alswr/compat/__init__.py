"""What other engines' users bring: Mahout's jobs and Spark's model folder."""
