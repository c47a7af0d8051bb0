"""An MPI-parallel recommender engine."""
