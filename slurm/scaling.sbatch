#!/bin/bash
# sbatch [SLURM OPTIONS] slurm/scaling.sbatch FOLDER [SWEEP OPTIONS]
#
# Submit it from the checkout. It runs bench/parallel/sweep.py, by default on 1, 2, 4... and all of the
# allocation's ranks. A requeued job skips the runs that FOLDER holds.
#SBATCH --job-name=alswr-scaling
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2} # pmix for Open MPI
exec python3 -m bench.parallel.sweep "$@"
