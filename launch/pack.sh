#!/bin/bash
# [PYTHON=python3] launch/pack.sh ARCHIVE.tar.gz [EXTRAS]: an environment for launch/yarn.sh to ship.
#
# It holds alswr, its libraries and MPICH, but only a link to Python, which the nodes must have at
# the same path. Where they do not, make the archive with conda-pack instead.
set -euo pipefail
archive=${1:?give the name of a .tar.gz file}
checkout=$(dirname "$(dirname "$(realpath "$0")")")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
python=$("${PYTHON:-python3}" -c 'import os, sys; print(os.path.realpath(sys.executable))')
"$python" -m venv "$folder"
"$folder/bin/pip" install --quiet "${checkout}[mpich,${2:-hdfs}]"
tar -C "$folder" -c . | gzip -1 >"$archive"
