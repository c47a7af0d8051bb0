# What the scripts share. Each sets `state`, the folder of its servers' files.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/alswr-test

# Installs the Debian packages that are missing.
need() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# fetch FOLDER GROUP:NAME:VERSION[:jar:CLASSIFIER]...
fetch() {
    command -v mvn >/dev/null || need maven
    local artifact name release classifier
    for artifact in "${@:2}"; do
        IFS=: read -r _ name release _ classifier <<<"$artifact"
        [[ -f $1/$name-$release${classifier:+-$classifier}.jar ]] ||
            (cd / && mvn -q -B dependency:copy -Dartifact="$artifact" -DoutputDirectory="$1") >&2
    done
}

# launch NAME COMMAND...
launch() {
    setsid "${@:2}" >"$state/$1.log" 2>&1 </dev/null &
    echo $! >"$state/$1.pid"
}

stop_launched() {
    for file in "$state"/*.pid; do
        [[ -f $file ]] || continue
        kill -"${1:-TERM}" "$(<"$file")" 2>/dev/null &&
            timeout 20 tail --pid="$(<"$file")" -s 0.1 -f /dev/null
    done
    rm -rf "$state"
}

# certify OWNER: a key and a self-signed certificate for a server on loopback.
certify() {
    openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=alswr-test \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$state/key.pem" -out "$state/cert.pem" 2>/dev/null
    chown "$1" "$state/key.pem"
}

# Repeats a command until it succeeds.
await() {
    for _ in {1..600}; do
        "$@" >/dev/null 2>&1 && return
        sleep 0.3
    done
    tail -n 20 "$state"/*.log >&2
    return 1
}

# configure_hadoop FILE NAME=VALUE...
configure_hadoop() {
    mkdir -p "$state/conf"
    printf '%s\n' log4j.rootLogger=INFO,out log4j.appender.out=org.apache.log4j.ConsoleAppender \
        log4j.appender.out.layout=org.apache.log4j.SimpleLayout >"$state/conf/log4j.properties"
    {
        echo '<configuration>'
        for setting in "${@:2}"; do
            echo "<property><name>${setting%%=*}</name><value>${setting#*=}</value></property>"
        done
        echo '</configuration>'
    } >"$state/conf/$1.xml"
}
