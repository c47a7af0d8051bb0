#!/bin/bash
# sbatch [SLURM OPTIONS] slurm/scaling.sbatch INPUT FOLDER [TRAIN OPTIONS]
#
# Trains on 1, 2, 4... and all of the allocation's ranks, keeps each run's JSON in FOLDER, and
# prints the speed-ups. A requeued job skips the runs that are there. Give a numeric --reg and
# --iterations, so that every run does the same work.
#SBATCH --job-name=alswr-scaling
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu
input=${1:?give an input} folder=${2:?give a folder for the results}
shift 2
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2} # pmix for Open MPI
mkdir -p "$folder"

counts=()
for ((ranks = 1; ranks < SLURM_NTASKS; ranks *= 2)); do counts+=("$ranks"); done
counts+=("$SLURM_NTASKS")
per_node=$(((SLURM_NTASKS + SLURM_JOB_NUM_NODES - 1) / SLURM_JOB_NUM_NODES))
threads=${SLURM_CPUS_PER_TASK:-1}

for ranks in "${counts[@]}"; do
    result=$folder/ranks-$ranks.json
    [[ -e $result ]] && continue
    srun --wait=10 --nodes=$(((ranks + per_node - 1) / per_node)) --ntasks="$ranks" \
        --cpus-per-task="$threads" \
        alswr train "$input" -o "$folder/model.h5" --threads "$threads" --json "$@" >"$result.part"
    mv "$result.part" "$result"
done

python3 - "$folder" "${counts[@]}" <<'END'
import json, pathlib, statistics, sys

folder, *counts = sys.argv[1:]
runs = [json.loads(pathlib.Path(folder, f"ranks-{count}.json").read_text()) for count in counts]
seconds = [statistics.median(run["iteration_seconds"]) for run in runs]
print("ranks,iteration_seconds,speedup,efficiency")
for run, time in zip(runs, seconds):
    speedup = seconds[0] / time
    print(f"{run['ranks']},{time:.4g},{speedup:.2f},{speedup / run['ranks']:.2f}")
END
