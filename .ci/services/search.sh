#!/bin/bash
# Search engines on loopback: OpenSearch behind TLS, SolrCloud, and a lone Solr with TLS and a password.
set -euo pipefail
source "$(dirname "$0")/common.bash"
state=${TMPDIR:-/tmp}/alswr-search
programs=/opt/alswr-test # OpenSearch refuses to run as root, so it cannot live in root's home
password=test-only
cd /

opensearch() {
    local own=$programs/opensearch home=$state/opensearch
    mkdir -p "$home/logs" "$own/libexec/opensearch/plugins"
    cp -r "$own/libexec/opensearch/config" "$home"
    sed -i '/^[^#]*-Xlog/d; /^[^#]*logs\//d' "$home/config/jvm.options"
    chown -R nobody "$home"
    launch opensearch setpriv --reuid nobody --regid nogroup --clear-groups env \
        OPENSEARCH_JAVA_HOME="$own/lib/jvm" OPENSEARCH_PATH_CONF="$home/config" \
        OPENSEARCH_JAVA_OPTS='-Xms512m -Xmx512m' "$own/bin/opensearch" \
        -Ediscovery.type=single-node -Enetwork.host=127.0.0.1 -Ehttp.port=19200 \
        -Etransport.port=19300 -Epath.data="$home/data" -Epath.logs="$home/logs" \
        -Ecluster.routing.allocation.disk.threshold_enabled=false
    # This build has no security plugin, so socat speaks TLS for it.
    launch opensearch-tls socat \
        "OPENSSL-LISTEN:19243,bind=127.0.0.1,reuseaddr,fork,nodelay,cert=$state/client.pem,cafile=$state/cert.pem" \
        TCP:127.0.0.1:19200,nodelay
}

solr() {
    local home=$state/$1
    mkdir -p "$home"
    SOLR_JAVA_HOME=$programs/apache-solr/lib/jvm SOLR_HOST_BIND=127.0.0.1 SOLR_HEAP=512m \
        SOLR_LOGS_DIR=$home-logs SOLR_PID_DIR=$home SOLR_ULIMIT_CHECKS=false \
        launch "$1" "$programs/apache-solr/bin/solr" start -f --force --host 127.0.0.1 \
        --solr-home "$home" "${@:2}"
}

secured_solr() {
    local home=$state/solr salt=alswr openssl=$programs/apache-solr/bin/openssl
    mkdir -p "$home"
    "$openssl" req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=alswr-test \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$state/key.pem" -out "$state/cert.pem" 2>/dev/null
    mkdir "$home/configsets"
    cp -r "$programs/apache-solr/libexec/apache-solr/server/solr/configsets/_default" "$home/configsets"
    cat "$state"/{cert,key}.pem >"$state/client.pem"
    "$openssl" pkcs12 -export -in "$state/client.pem" -out "$home/keys.p12" -passout pass:$password
    local hash
    hash=$(printf %s $salt$password | "$openssl" sha256 -binary | "$openssl" sha256 -binary | base64)
    hash+=" $(printf %s $salt | base64)"
    cat >"$home/security.json" <<JSON
{"authentication": {"class": "solr.BasicAuthPlugin", "blockUnknown": true,
                    "credentials": {"admin": "$hash", "reader": "$hash"}},
 "authorization": {"class": "solr.RuleBasedAuthorizationPlugin",
                   "user-role": {"admin": "admin", "reader": "reader"},
                   "permissions": [{"name": "read", "role": "*"}, {"name": "all", "role": "admin"}]}}
JSON
    SOLR_SSL_ENABLED=true SOLR_SSL_NEED_CLIENT_AUTH=true \
        SOLR_SSL_KEY_STORE=$home/keys.p12 SOLR_SSL_KEY_STORE_PASSWORD=$password \
        SOLR_SSL_TRUST_STORE=$home/keys.p12 SOLR_SSL_TRUST_STORE_PASSWORD=$password \
        solr solr --user-managed -p 18983
}

await_url() { await curl -fsS --noproxy '*' "$@"; }

stop_launched || true
[[ ${1:-} == start ]] || exit 0
for package in apache-solr=10 opensearch=3; do
    own=$programs/${package%=*}
    [[ -d $own/libexec ]] || micromamba create -q -y -p "$own" -c conda-forge "$package" >&2
done
need socat
secured_solr
opensearch
solr cloud -p 18984
keys=(--cacert "$state/cert.pem" --cert "$state/client.pem")
await_url "${keys[@]}" 'https://127.0.0.1:19243/_cluster/health?wait_for_status=yellow'
await_url 'http://127.0.0.1:18984/solr/admin/collections?action=LIST'
await_url "${keys[@]}" -u admin:$password https://127.0.0.1:18983/solr/admin/cores
cat <<EXPORTS
export ALSWR_TEST_OPENSEARCH=https://127.0.0.1:19243
export ALSWR_TEST_SOLRCLOUD=http://127.0.0.1:18984/solr
export ALSWR_TEST_SOLR=https://admin:$password@127.0.0.1:18983/solr
export ALSWR_TEST_SOLR_KEYS='$state'
EXPORTS
