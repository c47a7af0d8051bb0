"""K-means, streaming k-means and spectral clustering of rows that are sharded over ranks."""
