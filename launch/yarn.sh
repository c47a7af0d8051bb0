#!/bin/bash
# launch/yarn.sh ARCHIVE COMMAND [OPTIONS]: alswr on YARN, with Spark as the gang scheduler.
#
# ARCHIVE comes from launch/pack.sh. Inputs and outputs are URLs, such as hdfs://namenode/path.
# It needs spark-submit and HADOOP_CONF_DIR. These variables size the job:
#   RANKS=2          containers, with one rank each
#   CORES=1          threads for each rank
#   MEMORY=4G        for each rank
#   JOIN_SECONDS=300 how long to wait for containers, and then for the ranks to find each other
#   SPARK_OPTIONS    more words for spark-submit, such as --queue research
set -euo pipefail
archive=${1:?give an archive made by launch/pack.sh}
shift
here=$(dirname "$(realpath "$0")")
ranks=${RANKS:-2} cores=${CORES:-1} memory=${MEMORY:-4G}
read -ra more <<<"${SPARK_OPTIONS:-}"

exec spark-submit --master yarn --name "alswr ${1:-}" \
    --archives "$archive#environment" --files "$here/yarn_rank.py" \
    --num-executors "$ranks" --executor-cores "$cores" --executor-memory 512m \
    --conf spark.task.cpus="$cores" \
    --conf spark.executor.memoryOverhead="$memory" \
    --conf spark.executorEnv.ALSWR_MEMORY_PER_RANK="$memory" \
    --conf spark.dynamicAllocation.enabled=false \
    --conf spark.log.level=WARN \
    --conf spark.python.worker.reuse=false \
    --conf spark.pyspark.python=environment/bin/python \
    --conf spark.pyspark.driver.python="${PYSPARK_DRIVER_PYTHON:-python3}" \
    "${more[@]}" "$here/yarn_job.py" "$ranks" "$cores" "${JOIN_SECONDS:-300}" "$@"
