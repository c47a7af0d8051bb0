#!/bin/bash
# Moto's S3 server on loopback. It has a Python environment of its own, apart from alswr's.
set -euo pipefail
state=${TMPDIR:-/tmp}/alswr-s3
venv=${XDG_CACHE_HOME:-$HOME/.cache}/alswr-test/moto
port=19000

[[ ! -f $state/pid ]] || kill "$(<"$state/pid")" 2>/dev/null || true
rm -rf "$state"
[[ ${1:-} == start ]] || exit 0
if [[ ! -x $venv/bin/moto_server ]]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q 'moto[s3]' flask flask-cors
fi >&2
mkdir -p "$state"
setsid "$venv/bin/moto_server" -H 127.0.0.1 -p $port >"$state/log" 2>&1 </dev/null &
echo $! >"$state/pid"
for _ in {1..300}; do
    grep -q 'Running on' "$state/log" && break
    sleep 0.2
done
grep -q 'Running on' "$state/log" || { cat "$state/log" >&2 && exit 1; }
echo "export ALSWR_TEST_S3=http://127.0.0.1:$port"
