"""K-means, streaming k-means and spectral clustering."""
