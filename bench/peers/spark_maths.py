"""Spark MLlib's SVD and k-means, timed after a warm-up, with their input cached in memory.

    python -m bench.peers.spark_maths svd RATINGS.csv RANK
    python -m bench.peers.spark_maths kmeans VECTORS.parquet CLUSTERS ITERATIONS

No row passes through Python.
"""

import json
import os
import sys

from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector

from bench.common import side_by_side
from bench.in_memory import WARM_UP_ROWS
from bench.peers.spark import session


def svd(spark, path, rank):
    """ARPACK on the driver, with each product spread over the rows, to a tolerance of 1%."""
    mllib = spark._jvm.org.apache.spark.mllib.api.python.PythonMLLibAPI()
    ratings = spark.read.csv(path, "user LONG, item LONG, rating DOUBLE", header=True)

    def cached(table):
        matrix = mllib.createCoordinateMatrix(table._jdf, 0, 0).toRowMatrix()
        matrix.rows().cache().count()
        matrix.numCols()
        return matrix

    def job(matrix):
        found = matrix.computeSVD(int(rank), True, 1e-9, 300, 0.01, "dist-eigs")
        found.U().rows().count()
        return {"values": list(found.s().toArray())}

    return job, cached(ratings), cached(ratings.where(f"user <= {WARM_UP_ROWS}"))


def kmeans(spark, path, clusters, iterations):
    rows = spark.read.parquet(path).select(array_to_vector("vector").alias("features"))

    def cached(table):
        table = table.repartition(spark.sparkContext.defaultParallelism).cache()
        table.count()
        return table

    def job(table):
        settings = {"k": int(clusters), "maxIter": int(iterations), "tol": 0.0, "seed": 0}
        summary = KMeans(solver="block", **settings).fit(table).summary
        return {"inertia": summary.trainingCost, "iterations": summary.numIter}

    return job, cached(rows), cached(rows.limit(WARM_UP_ROWS))


def main(name, *words):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Spark runs a task on every core
    spark = session("local[*]", "10g")
    job, whole, small = {"svd": svd, "kmeans": kmeans}[name](spark, *words)
    seconds, facts = side_by_side({name: job}, whole, warm_up=[small])[name]
    blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getSimpleName()
    assert "JNI" in blas, "Spark has no native BLAS"
    print(json.dumps({**facts, "seconds": seconds}))
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
