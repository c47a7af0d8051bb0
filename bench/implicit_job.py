"""Polars and `implicit`, from a CSV to everybody's top 10. python -m bench.implicit_job IN OUT"""

import sys

import numpy as np
import polars as pl
import scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits


def main(source, target):
    table = pl.read_csv(source, schema={"user": pl.Int32, "item": pl.Int32, "rating": pl.Float32})
    user, item, rating = (column.to_numpy() for column in table)
    matrix = scipy.sparse.csr_matrix((1 + rating, (user, item)))  # the ids serve as they are
    users = np.flatnonzero(np.diff(matrix.indptr))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(64, 10, iterations=15, random_state=0)
        model.fit(matrix, show_progress=False)
        items, scores = model.recommend(users, matrix[users], N=10)
    lists = {"user": np.repeat(users, 10), "item": items.ravel(), "score": scores.ravel()}
    pl.DataFrame(lists).write_csv(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
