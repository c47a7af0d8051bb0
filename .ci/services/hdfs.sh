#!/bin/bash
# A real HDFS on loopback: one NameNode and one DataNode.
set -euo pipefail
source "$(dirname "$0")/common.bash"
state=${TMPDIR:-/tmp}/alswr-hdfs
url=hdfs://127.0.0.1:18020

start() {
    eval "$("$(dirname "$0")/hadoop-jars.sh" start)"
    configure_hadoop core-site "fs.defaultFS=$url" "hadoop.tmp.dir=$state/data"
    configure_hadoop hdfs-site dfs.replication=1 dfs.permissions.enabled=false dfs.blocksize=8m \
        dfs.namenode.http-address=127.0.0.1:19870 dfs.datanode.hostname=127.0.0.1 \
        dfs.datanode.{address,http.address,ipc.address}=127.0.0.1:0
    local java=(java -Xmx512m -XX:TieredStopAtLevel=1 -cp "$state/conf:$ALSWR_TEST_HADOOP_JARS/*")
    local server=org.apache.hadoop.hdfs.server
    "${java[@]}" $server.namenode.NameNode -format -force >"$state/format.log" 2>&1
    for daemon in namenode.NameNode datanode.DataNode; do
        launch "${daemon%.*}" "${java[@]}" $server.$daemon
    done
    await grep 'Successfully sent block report' "$state/datanode.log"
}

stop_launched || true
[[ ${1:-} == start ]] || exit 0
start
echo "export ALSWR_TEST_HDFS=$url"
