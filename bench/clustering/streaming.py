"""Streaming k-means on 20M × 32, against k-means with all rows in memory.

python -m bench.clustering.streaming
"""

import numpy as np

from bench.clustering.kmeans import vectors
from bench.common import SCRATCH, print_table, run_alswr, side_by_side
from bench.in_memory import with_best_blas

PARTS, PART_ROWS, WIDTH, CLUSTERS = 20, 1_000_000, 32, 100


def vectors_file():
    SCRATCH.mkdir(parents=True, exist_ok=True)
    if not (path := SCRATCH / "stream.npy").exists():
        unfinished, shape = path.with_suffix(".part"), (PARTS * PART_ROWS, WIDTH)
        rows = np.lib.format.open_memmap(unfinished, "w+", np.float32, shape)
        for part, own in enumerate(np.split(rows, PARTS)):
            own[:] = vectors(300, PART_ROWS, WIDTH, seed=part + 2)
        rows.flush()
        unfinished.rename(path)
    return path


def command(*options):
    words = "--clusters", CLUSTERS, "-o", SCRATCH / "clusters.parquet", "--json", *options
    return lambda path: run_alswr("cluster", path, *words)


def main():
    path, small = vectors_file(), SCRATCH / "stream-small.npy"
    np.save(small, vectors(300, 100_000, WIDTH))
    jobs = {
        "`kmeans`, 25 iterations": command("--iterations", 25),
        "`streaming`": command("--method", "streaming"),
    }
    runs = side_by_side(jobs, path, warm_up=[small])
    full, _ = runs.values()
    rows = [
        (
            name,
            run.seconds,
            run.peak_bytes / 1e9,
            f"{run.facts['inertia'] / full.facts['inertia']:.4f}",
        )
        for name, run in runs.items()
    ]
    print_table(["The command, 100 clusters", "Seconds", "Peak GB", "Inertia, relative"], rows)


if __name__ == "__main__":
    with_best_blas("bench.clustering.streaming")
    main()
