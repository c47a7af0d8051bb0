#!/bin/bash
# sbatch [SLURM OPTIONS] slurm/cooccur.sbatch INPUT MODEL [COOCCUR OPTIONS]
#
# Counting is one pass, so a requeued job starts again. The model appears whole or not at all.
#SBATCH --job-name=alswr-cooccur
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
input=${1:?give an input} model=${2:?give a model file}
shift 2
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2} # pmix for Open MPI

srun --wait=10 --kill-on-bad-exit=0 ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    alswr cooccur "$input" -o "$model" "$@"
