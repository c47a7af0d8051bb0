#!/bin/bash
# [RANKS_PER_HOST=N] launch/hostfile.sh HOSTFILE COMMAND [OPTIONS]: alswr on several hosts, by ssh.
#
# HOSTFILE has a name on each line. Every host needs alswr and the data at the same paths as here.
# REMOTE_SHELL replaces ssh, and MPIEXEC replaces mpiexec.
set -euo pipefail
hostfile=${1:?give a file of host names}
shift
mpiexec=${MPIEXEC:-mpiexec}
per_host=${RANKS_PER_HOST:-1}
alswr=$(command -v alswr) || { echo "alswr is not on the PATH" >&2; exit 2; }
hosts=$(awk -v n="$per_host" '{ sub(/#.*/, "") } NF { print $1 ":" n }' "$hostfile")
[[ $hosts ]] || { echo "$hostfile names no host" >&2; exit 2; }
ranks=$(($(wc -l <<<"$hosts") * per_host))
hosts=$(paste -sd, <<<"$hosts")

if [[ $("$mpiexec" --version) == *HYDRA* ]]; then
    options=(-hosts "$hosts" -launcher ssh ${REMOTE_SHELL:+-launcher-exec "$REMOTE_SHELL"})
else
    # Open MPI would bind each rank to one core, and pass none of alswr's settings on.
    options=(--host "$hosts" --bind-to none ${REMOTE_SHELL:+--mca plm_rsh_agent "$REMOTE_SHELL"})
    for name in "${!ALSWR_@}" "${!MPI4PY_@}"; do options+=(-x "$name"); done
fi
exec "$mpiexec" "${options[@]}" -n "$ranks" "$alswr" "$@"
