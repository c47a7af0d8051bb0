"""The same jobs as other programs do them."""
