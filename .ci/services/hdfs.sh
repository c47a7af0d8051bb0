#!/bin/bash
# A real HDFS on loopback: one NameNode and one DataNode.
set -euo pipefail
state=${TMPDIR:-/tmp}/alswr-hdfs
url=hdfs://127.0.0.1:18020

stop() {
    for file in "$state"/*.pid; do
        [[ -f $file ]] || continue
        kill "$(<"$file")" 2>/dev/null && timeout 20 tail --pid="$(<"$file")" -s 0.1 -f /dev/null
    done
    rm -rf "$state"
}

configure() {
    echo '<configuration>'
    for setting in "$@"; do
        echo "<property><name>${setting%%=*}</name><value>${setting#*=}</value></property>"
    done
    echo '</configuration>'
}

start() {
    eval "$("$(dirname "$0")/hadoop-jars.sh" start)"
    mkdir -p "$state/conf"
    configure "fs.defaultFS=$url" "hadoop.tmp.dir=$state/data" >"$state/conf/core-site.xml"
    configure dfs.replication=1 dfs.permissions.enabled=false dfs.blocksize=8m \
        dfs.namenode.http-address=127.0.0.1:19870 dfs.datanode.hostname=127.0.0.1 \
        dfs.datanode.{address,http.address,ipc.address}=127.0.0.1:0 >"$state/conf/hdfs-site.xml"
    printf '%s\n' log4j.rootLogger=INFO,out log4j.appender.out=org.apache.log4j.ConsoleAppender \
        log4j.appender.out.layout=org.apache.log4j.SimpleLayout >"$state/conf/log4j.properties"
    local java=(java -Xmx512m -XX:TieredStopAtLevel=1 -cp "$state/conf:$ALSWR_TEST_HADOOP_JARS/*")
    local server=org.apache.hadoop.hdfs.server
    "${java[@]}" $server.namenode.NameNode -format -force >"$state/format.log" 2>&1
    for daemon in namenode.NameNode datanode.DataNode; do
        setsid "${java[@]}" $server.$daemon >"$state/${daemon%.*}.log" 2>&1 </dev/null &
        echo $! >"$state/${daemon%.*}.pid"
    done
    for _ in {1..600}; do
        grep -q 'Successfully sent block report' "$state/datanode.log" && return
        sleep 0.2
    done
    tail -n 20 "$state"/*.log >&2
    return 1
}

stop || true
[[ ${1:-} == start ]] || exit 0
start
echo "export ALSWR_TEST_HDFS=$url"
