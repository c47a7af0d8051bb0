#!/bin/bash
# Mahout's own jars from Maven Central, to compare with in Hadoop's local mode. Nothing keeps running.
set -euo pipefail
source "$(dirname "$0")/common.bash"
[[ ${1:-} == start ]] || exit 0
jars=$cache/mahout-0.13.0

# The job jar holds Hadoop too, but for one library that only its local mode needs.
fetch "$jars" org.apache.mahout:mahout-mr:0.13.0:jar:job commons-httpclient:commons-httpclient:3.1
echo "export ALSWR_TEST_MAHOUT_JARS='$jars'"

# That Hadoop calls Subject.getSubject, which Java 24 and later refuse.
need openjdk-17-jre-headless
echo "export ALSWR_TEST_MAHOUT_JAVA=/usr/lib/jvm/java-17-openjdk-$(dpkg --print-architecture)/bin/java"
