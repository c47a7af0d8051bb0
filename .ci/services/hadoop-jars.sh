#!/bin/bash
# Hadoop's daemons and clients from Maven Central, for HDFS and YARN. Nothing keeps running.
set -euo pipefail
source "$(dirname "$0")/common.bash"
[[ ${1:-} == start ]] || exit 0
version=3.5.0
jars=$cache/hadoop-$version
artifacts=(
    org.apache.hadoop:hadoop-client-{api,runtime,minicluster}:$version
    org.slf4j:slf4j-{api,reload4j}:1.7.36
    ch.qos.reload4j:reload4j:1.2.22
    commons-logging:commons-logging:1.3.0
    org.bouncycastle:bc{prov,pkix,util}-jdk18on:1.78.1
)

fetch "$jars" "${artifacts[@]}"
echo "export ALSWR_TEST_HADOOP_JARS='$jars'"
