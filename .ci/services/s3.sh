#!/bin/bash
# Moto's S3 server on loopback. It has a Python environment of its own, apart from alswr's.
set -euo pipefail
source "$(dirname "$0")/common.bash"
state=${TMPDIR:-/tmp}/alswr-s3
venv=$cache/moto
port=19000

stop_launched || true
[[ ${1:-} == start ]] || exit 0
if [[ ! -x $venv/bin/moto_server ]]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q 'moto[s3]' flask flask-cors
fi >&2
mkdir -p "$state"
launch moto "$venv/bin/moto_server" -H 127.0.0.1 -p $port
await grep 'Running on' "$state/moto.log"
echo "export ALSWR_TEST_S3=http://127.0.0.1:$port"
