#!/bin/bash
# A real YARN, with one ResourceManager and one NodeManager, and Spark to submit jobs to it.
set -euo pipefail
source "$(dirname "$0")/common.bash"
state=${TMPDIR:-/tmp}/alswr-yarn
spark=$cache/pyspark-4.3.0
here=$(dirname "$0")

start() {
    eval "$("$here/hadoop-jars.sh" start)"
    [[ -x $spark/bin/spark-submit ]] || {
        python3 -m venv "$spark"
        "$spark/bin/pip" install -q "pyspark==${spark##*-}"
    } >&2
    configure_hadoop core-site "hadoop.tmp.dir=$state/data"
    configure_hadoop capacity-scheduler \
        yarn.scheduler.capacity.{root.queues=default,root.default.capacity=100} \
        yarn.scheduler.capacity.maximum-am-resource-percent=1
    configure_hadoop yarn-site yarn.{resourcemanager,nodemanager}.hostname=127.0.0.1 \
        yarn.nodemanager.{resource.memory-mb=8192,vmem-check-enabled=false} \
        yarn.nodemanager.{disk-health-checker.enable=false,"log-dirs=$state/logs"} \
        yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=100
    local home
    home=$(dirname "$(dirname "$(realpath "$(command -v java)")")")
    for daemon in resourcemanager.ResourceManager nodemanager.NodeManager; do
        JAVA_HOME=$home launch "${daemon%.*}" java -Xmx512m -XX:TieredStopAtLevel=1 \
            --add-opens java.base/java.lang=ALL-UNNAMED \
            -cp "$state/conf:$ALSWR_TEST_HADOOP_JARS/*" org.apache.hadoop.yarn.server.$daemon
    done
    await grep 'Registered with ResourceManager' "$state/nodemanager.log"
}

stop_launched KILL || true
[[ ${1:-} == start ]] || exit 0
start
echo "export ALSWR_TEST_YARN_CONF=$state/conf"
echo "export ALSWR_TEST_SPARK='$spark'"
