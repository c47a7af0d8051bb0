"""The Spark variant: MLlib's ALS, and LLR indicators in Spark SQL, from a CSV to a saved result.

    python -m bench.peers.spark als RATINGS FOLDER [--factors 64] [--reg 0.05] [--blocks N]...
    python -m bench.peers.spark llr RATINGS FOLDER [--max-history 500] [--top 50]...

The input is a CSV with a header and integer ids. Any --master works.
"""

import argparse
import json
import os
import time

from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

# No pair is ever shuffled: each user's basket is broadcast, and an item's partition counts alone.
_INDICATORS = """
WITH pairs AS (
    SELECT item, other, count(*) AS k
    FROM (
        SELECT /*+ BROADCAST(baskets) */ item, explode(basket) AS other
        FROM (SELECT /*+ REPARTITION({partitions}, item) */ user, item FROM events)
        JOIN baskets USING (user)
    )
    GROUP BY item, other
), scored AS (
    SELECT /*+ BROADCAST(x, y) */ pairs.item, other, CAST(2 * (
        {k} + {only_x} + {only_y} + {neither} + {everybody} - x.margins - y.margins
    ) AS FLOAT) AS score
    FROM pairs JOIN counts x ON pairs.item = x.item JOIN counts y ON other = y.item
    WHERE pairs.item != other AND k * {users} > x.n * y.n
)
SELECT item AS id, rank, other AS neighbor, score FROM (
    SELECT *, row_number() OVER (PARTITION BY item ORDER BY score DESC, other) AS rank FROM scored
)
WHERE rank <= {top}
"""


def session(master, memory):
    builder = SparkSession.builder.master(master).config("spark.driver.memory", memory)
    if master.startswith("local"):
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    for name, value in {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.executor.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.executor.memory": "8g",  # on a cluster
    }.items():
        builder = builder.config(name, value)
    return builder.getOrCreate()


def als(spark, ratings, given):
    blocks = given.blocks or spark.sparkContext.defaultParallelism
    spark.conf.set("spark.sql.shuffle.partitions", blocks)
    settings = {"rank": given.factors, "regParam": given.reg, "maxIter": given.iterations}
    model = ALS(numUserBlocks=blocks, numItemBlocks=blocks, **settings).fit(ratings)
    model.write().overwrite().save(given.output)
    netlib = spark._jvm.dev.ludovic.netlib
    libraries = netlib.blas.BLAS.getInstance(), netlib.lapack.LAPACK.getInstance()
    return {"blocks": blocks, "libraries": [own.getClass().getSimpleName() for own in libraries]}


def llr(spark, ratings, given):
    spark.conf.set("spark.sql.shuffle.partitions", 4 * spark.sparkContext.defaultParallelism)
    ratings.createTempView("ratings")
    sample = "sort_array(transform(items, item -> struct(xxhash64(user, item) AS key, item)))"
    spark.sql(f"""
        CACHE TABLE baskets AS
        SELECT user, IF({given.max_history} = 0 OR size(items) <= {given.max_history}, items,
                        slice({sample}, 1, {given.max_history}).item) AS basket
        FROM (SELECT user, collect_set(item) AS items FROM ratings GROUP BY user)
    """)
    users = spark.table("baskets").count()
    spark.sql("CREATE TEMP VIEW events AS SELECT user, explode(basket) AS item FROM baskets")
    spark.sql(f"""
        CACHE TABLE counts AS
        SELECT item, n, {_x_ln_x("n")} + {_x_ln_x(f"{users} - n")} AS margins
        FROM (SELECT item, count(*) AS n FROM events GROUP BY item)
    """)
    cells = {"k": "k", "only_x": "x.n - k", "only_y": "y.n - k", "everybody": users}
    cells["neither"] = f"{users} - x.n - y.n + k"
    # Small partitions keep each one's table of counts in cache.
    partitions = given.blocks or max(8, spark.table("counts").count() // 16)
    terms = {name: _x_ln_x(cell) for name, cell in cells.items()}
    query = _INDICATORS.format(partitions=partitions, users=users, top=given.top, **terms)
    spark.sql(query).write.mode("overwrite").parquet(given.output)
    return {"blocks": partitions}


def _x_ln_x(count):
    return f"({count}) * ln(greatest({count}, 1))"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["als", "llr"])
    parser.add_argument("input")
    parser.add_argument("output")
    defaults = {"master": "local[*]", "memory": "14g", "blocks": 0, "factors": 64, "reg": 0.05}
    for name, default in (defaults | {"iterations": 10, "max-history": 500, "top": 50}).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    given = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Spark runs a task on every core
    spark = session(given.master, given.memory)
    started = time.perf_counter()
    ratings = spark.read.csv(given.input, "user INT, item INT, rating FLOAT", header=True)
    facts = {"als": als, "llr": llr}[given.job](spark, ratings, given)
    status = spark._jvm.java.lang.management.ManagementFactory.getMemoryPoolMXBeans()
    heap = sum(pool.getPeakUsage().getUsed() for pool in status)
    print(json.dumps({**facts, "job_seconds": time.perf_counter() - started, "peak_bytes": heap}))
    spark.stop()


if __name__ == "__main__":
    main()
