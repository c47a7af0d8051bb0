#!/bin/bash
# sbatch [SLURM OPTIONS] slurm/train.sbatch INPUT MODEL [TRAIN OPTIONS]
#
# Two minutes before the time limit the ranks save a checkpoint, and the job queues itself again.
# After a pre-emption or a node failure, Slurm does that. Either way it goes on where it stopped.
#SBATCH --job-name=alswr-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
input=${1:?give an input} model=${2:?give a model file}
shift 2
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2} # pmix for Open MPI

# --wait ends the job when a rank dies. Killing the others at once would hide their exit status.
srun --wait=10 --kill-on-bad-exit=0 ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    alswr train "$input" -o "$model" --checkpoint "$model.checkpoint" "$@"
status=$?
if ((status == 75)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
