#!/bin/bash
# Open MPI beside the MPICH wheel. Nothing keeps running.
set -euo pipefail
[[ ${1:-} == start ]] || exit 0
if ! command -v mpirun.openmpi >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends openmpi-bin
fi >&2
echo "export ALSWR_TEST_OPEN_MPI='mpirun.openmpi --oversubscribe --allow-run-as-root'"
