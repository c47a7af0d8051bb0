#!/bin/bash
# Open MPI beside the MPICH wheel. Nothing keeps running.
set -euo pipefail
source "$(dirname "$0")/common.bash"
[[ ${1:-} == start ]] || exit 0
need openmpi-bin
echo "export ALSWR_TEST_OPEN_MPI='mpirun.openmpi --oversubscribe --allow-run-as-root'"
