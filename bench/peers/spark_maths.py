"""Spark MLlib's SVD and k-means, timed once their input is cached in memory.

    python -m bench.peers.spark_maths svd RATINGS.csv RANK
    python -m bench.peers.spark_maths kmeans VECTORS.parquet CLUSTERS ITERATIONS

No row passes through Python.
"""

import json
import os
import sys
import time

from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector

from bench.peers.spark import session


def svd(spark, path, rank):
    """ARPACK on the driver, with each product spread over the rows, to a tolerance of 1%."""
    jvm = spark._jvm.org.apache.spark.mllib
    ratings = spark.read.csv(path, "user LONG, item LONG, rating DOUBLE", header=True)
    cells = jvm.api.python.PythonMLLibAPI().createCoordinateMatrix(ratings._jdf, 0, 0)
    matrix = cells.toRowMatrix()
    matrix.rows().cache().count()
    matrix.numCols()
    started = time.perf_counter()
    found = matrix.computeSVD(int(rank), True, 1e-9, 300, 0.01, "dist-eigs")
    found.U().rows().count()
    return started, {"values": list(found.s().toArray())}


def kmeans(spark, path, clusters, iterations):
    rows = spark.read.parquet(path).select(array_to_vector("vector").alias("features"))
    rows = rows.repartition(spark.sparkContext.defaultParallelism).cache()
    rows.count()
    started = time.perf_counter()
    settings = {"k": int(clusters), "maxIter": int(iterations), "tol": 0.0, "seed": 0}
    summary = KMeans(solver="block", **settings).fit(rows).summary
    return started, {"inertia": summary.trainingCost, "iterations": summary.numIter}


def main(job, *words):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Spark runs a task on every core
    spark = session("local[*]", "10g")
    started, facts = {"svd": svd, "kmeans": kmeans}[job](spark, *words)
    seconds = time.perf_counter() - started
    blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getSimpleName()
    assert "JNI" in blas, "Spark has no native BLAS"
    print(json.dumps({**facts, "seconds": seconds}))
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
