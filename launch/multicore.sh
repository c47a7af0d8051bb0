#!/bin/bash
# [RANKS=N] launch/multicore.sh COMMAND [OPTIONS]: alswr on this host, by default a rank to a core.
# nproc would otherwise answer with OMP_NUM_THREADS.
exec "${MPIEXEC:-mpiexec}" -n "${RANKS:-$(OMP_NUM_THREADS='' nproc)}" alswr "$@"
