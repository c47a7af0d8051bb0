#!/bin/bash
# PostgreSQL on loopback, with TLS, a zone other than UTC, and an account for the tests.
set -euo pipefail
source "$(dirname "$0")/common.bash"
state=${TMPDIR:-/tmp}/alswr-postgresql
port=15432
cd /

programs() { compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1; }
run() { runuser -u postgres -- "$(dirname "$(programs)")/$1" "${@:2}"; }

[[ ! -d $state/data ]] || run pg_ctl -D "$state/data" -m immediate stop >/dev/null 2>&1 || true
rm -rf "$state"
[[ ${1:-} == start ]] || exit 0
programs >/dev/null || need postgresql
install -d -o postgres "$state"
certify postgres
settings="-c ssl=on -c ssl_cert_file=$state/cert.pem -c ssl_key_file=$state/key.pem"
settings+=" -c timezone=Asia/Kolkata -c wal_level=logical"
{
    run initdb -D "$state/data" --auth-local=trust --auth-host=scram-sha-256 -E UTF8 --no-sync
    run pg_ctl -D "$state/data" -l "$state/log" -w start \
        -o "-c listen_addresses=127.0.0.1 -p $port -k $state $settings"
    run psql -h "$state" -p $port -c "CREATE ROLE alswr SUPERUSER LOGIN PASSWORD 'test-only'" \
        -c "CREATE DATABASE shop OWNER alswr"
} >"$state/start.log" </dev/null
echo "export ALSWR_TEST_POSTGRESQL=postgresql://alswr:test-only@127.0.0.1:$port/shop"
