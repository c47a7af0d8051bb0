#!/bin/bash
# Hadoop's daemons and clients from Maven Central, for HDFS and YARN. Nothing keeps running.
set -euo pipefail
[[ ${1:-} == start ]] || exit 0
version=3.5.0
jars=${XDG_CACHE_HOME:-$HOME/.cache}/alswr-test/hadoop-$version
artifacts=(
    org.apache.hadoop:hadoop-client-{api,runtime,minicluster}:$version
    org.slf4j:slf4j-{api,reload4j}:1.7.36
    ch.qos.reload4j:reload4j:1.2.22
    commons-logging:commons-logging:1.3.0
    org.bouncycastle:bc{prov,pkix,util}-jdk18on:1.78.1
)

if ! command -v mvn >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends maven
fi >&2
for artifact in "${artifacts[@]}"; do
    IFS=: read -r _ name release <<<"$artifact"
    [[ -f $jars/$name-$release.jar ]] ||
        (cd / && mvn -q -B dependency:copy -Dartifact="$artifact" -DoutputDirectory="$jars") >&2
done
echo "export ALSWR_TEST_HADOOP_JARS='$jars'"
