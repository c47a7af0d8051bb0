#!/bin/bash
# A real YARN, with one ResourceManager and one NodeManager, and Spark to submit jobs to it.
set -euo pipefail
state=${TMPDIR:-/tmp}/alswr-yarn
spark=${XDG_CACHE_HOME:-$HOME/.cache}/alswr-test/pyspark-4.3.0
here=$(dirname "$0")

stop() {
    for file in "$state"/*.pid; do
        [[ -f $file ]] || continue
        kill -KILL "$(<"$file")" 2>/dev/null && timeout 20 tail --pid="$(<"$file")" -s 0.1 -f /dev/null
    done
    rm -rf "$state"
}

configure() {
    echo '<configuration>'
    printf '%s\n' "$@" | sed -E 's|([^=]*)=(.*)|<property><name>\1</name><value>\2</value></property>|'
    echo '</configuration>'
}

start() {
    eval "$("$here/hadoop-jars.sh" start)"
    [[ -x $spark/bin/spark-submit ]] || {
        python3 -m venv "$spark"
        "$spark/bin/pip" install -q "pyspark==${spark##*-}"
    } >&2
    mkdir -p "$state/conf"
    configure "hadoop.tmp.dir=$state/data" >"$state/conf/core-site.xml"
    configure yarn.scheduler.capacity.{root.queues=default,root.default.capacity=100} \
        yarn.scheduler.capacity.maximum-am-resource-percent=1 >"$state/conf/capacity-scheduler.xml"
    configure yarn.{resourcemanager,nodemanager}.hostname=127.0.0.1 \
        yarn.nodemanager.{resource.memory-mb=8192,vmem-check-enabled=false} \
        yarn.nodemanager.{disk-health-checker.enable=false,"log-dirs=$state/logs"} \
        yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=100 >"$state/conf/yarn-site.xml"
    printf '%s\n' log4j.rootLogger=INFO,out log4j.appender.out=org.apache.log4j.ConsoleAppender \
        log4j.appender.out.layout=org.apache.log4j.SimpleLayout >"$state/conf/log4j.properties"
    local home
    home=$(dirname "$(dirname "$(realpath "$(command -v java)")")")
    for daemon in resourcemanager.ResourceManager nodemanager.NodeManager; do
        JAVA_HOME=$home setsid java -Xmx512m -XX:TieredStopAtLevel=1 \
            --add-opens java.base/java.lang=ALL-UNNAMED \
            -cp "$state/conf:$ALSWR_TEST_HADOOP_JARS/*" org.apache.hadoop.yarn.server.$daemon \
            >"$state/${daemon%.*}.log" 2>&1 </dev/null &
        echo $! >"$state/${daemon%.*}.pid"
    done
    for _ in {1..200}; do
        grep -q 'Registered with ResourceManager' "$state/nodemanager.log" && return
        sleep 0.2
    done
    tail -n 20 "$state"/*.log >&2
    return 1
}

stop || true
[[ ${1:-} == start ]] || exit 0
start
echo "export ALSWR_TEST_YARN_CONF=$state/conf"
echo "export ALSWR_TEST_SPARK='$spark'"
