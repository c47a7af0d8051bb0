#!/bin/bash
# Mahout's own jars from Maven Central, to compare with in Hadoop's local mode. Nothing keeps running.
set -euo pipefail
[[ ${1:-} == start ]] || exit 0
jars=${XDG_CACHE_HOME:-$HOME/.cache}/alswr-test/mahout-0.13.0

fetch() {
    [[ -f $jars/$1 ]] ||
        (cd / && mvn -q -B dependency:copy -Dartifact="$2" -DoutputDirectory="$jars") >&2
}

if ! command -v mvn >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends maven
fi >&2
# The job jar holds Hadoop too, but for one library that only its local mode needs.
fetch mahout-mr-0.13.0-job.jar org.apache.mahout:mahout-mr:0.13.0:jar:job
fetch commons-httpclient-3.1.jar commons-httpclient:commons-httpclient:3.1
echo "export ALSWR_TEST_MAHOUT_JARS='$jars'"
