"""The peers' exact nearest neighbours, each set up to run at its best."""

import importlib
import os
from pathlib import Path

from bench.common import CORES


def import_faiss():
    """Its own OpenBLAS is too old to know new CPUs, and would fall back to SSE kernels."""
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text()
    os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX" if has_avx512 else "Haswell")
    os.environ["OPENBLAS_NUM_THREADS"] = str(CORES)
    return importlib.import_module("faiss")


def by_similaripy(rows, top):
    import similaripy

    return similaripy.cosine(rows, k=top, num_threads=CORES, verbose=False, format_output="csr")


def by_sparse_dot_topn(rows, top):
    from sklearn.preprocessing import normalize
    from sparse_dot_topn import sp_matmul_topn

    rows = normalize(rows)
    return sp_matmul_topn(rows, rows.T.tocsr(), top_n=top, n_threads=CORES)


def by_implicit(rows, top):
    from implicit.nearest_neighbours import all_pairs_knn, normalize

    columns = normalize(rows).T.tocsr().astype("f8")
    return all_pairs_knn(columns, top, show_progress=False, num_threads=CORES)


COSINE = {
    "similaripy": by_similaripy,
    "sparse_dot_topn": by_sparse_dot_topn,
    "implicit": by_implicit,
}
