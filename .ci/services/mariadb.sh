#!/bin/bash
# MariaDB on loopback, with TLS, a zone other than UTC, and an account for the tests.
set -euo pipefail
source "$(dirname "$0")/common.bash"
state=${TMPDIR:-/tmp}/alswr-mariadb
port=13306
client=(--no-defaults --socket="$state/socket" --user=root)

mariadb-admin "${client[@]}" shutdown >/dev/null 2>&1 || true
rm -rf "$state"
[[ ${1:-} == start ]] || exit 0
command -v mariadb-install-db >/dev/null || need mariadb-server
install -d -o mysql "$state"
server=(--no-defaults --user=mysql --datadir="$state/data")
mariadb-install-db "${server[@]}" --skip-test-db >"$state/install.log" 2>&1
certify mysql
launch server /usr/sbin/mariadbd "${server[@]}" --bind-address=127.0.0.1 --port=$port \
    --socket="$state/socket" --pid-file="$state/pid" \
    --ssl-cert="$state/cert.pem" --ssl-key="$state/key.pem" \
    --default-time-zone=+05:00
await mariadb-admin "${client[@]}" ping
mariadb "${client[@]}" >&2 <<'SQL'
CREATE DATABASE shop;
CREATE USER alswr@'%' IDENTIFIED BY 'test-only';
GRANT ALL ON *.* TO alswr@'%' WITH GRANT OPTION;
SQL
echo "export ALSWR_TEST_MARIADB=mysql://alswr:test-only@127.0.0.1:$port/shop"
