"""Damaged files give rows or an InputError, in bounded memory and time.

ALSWR_FUZZ_CASES sets how many are tried.
"""

import io
import os
import random
import resource
import signal
import sys
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import scipy.sparse

from alswr.compat.mahout.reading import preferences, read_lines
from alswr.errors import InputError
from alswr.io.tables import read_items
from alswr.io.text import blocks
from tests.support import run_python
from tests.support.reading import ALONE, rows_of

CASES = int(os.environ.get("ALSWR_FUZZ_CASES", 10))
BYTES, SECONDS = 1 << 30, 30
PIECES = [
    *(bytes([byte]) for byte in b"\",;:|\t\n\r #-0x'\0\xff\x01\x1f"),
    *(b'""', b"\r\n", b"\n\n", b"::", b"\xef\xbb\xbf", b"9" * 25, b"1e999", b"NaN", b"{", b"[]"),
]


def npz(kind):
    matrix = scipy.sparse.coo_array(np.eye(3)).asformat(kind)
    scipy.sparse.save_npz(buffer := io.BytesIO(), matrix, compressed=False)
    return buffer.getvalue()


def mahout_rows(path):
    batches = read_lines(ALONE, str(path), partial(preferences, values=True))
    return [tuple(map(str, row)) for batch in batches for row in batch.rows.rows()]


SEEDS = {
    "csv": (b'user,item,rating\n1,"a,\nb",4.5\n2,"c""d",3\n3,e,1\n', rows_of),
    "tsv": (b'# note\n1\t"a"\t4\t1700000000\n2\tb\t3\t1700000001\n3\tc\t3\t1700000002\n', rows_of),
    "spaces": (b' 1  "a b" 4\n2\tc 3 \n3 d 1\n', rows_of),
    "colons": (b"1::10::4\n2::20::3\n", rows_of),
    "netflix": (b"17:\n1,4,2005-01-02\n18:\n2,5,2005-01-03\n", rows_of),
    "yahoo": (b"0|1\n7\t90\t1\t00:00:02\n3|1\n8\t0\t2\t00:00:00\n", rows_of),
    "jsonl": (b'{"user":1,"item":"a","v":[1]}\n{"user":2,"item":"b"}\n', rows_of),
    "mtx": (b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 4\n3 3 1\n", rows_of),
    "csr": (npz("csr"), rows_of),
    "coo": (npz("coo"), rows_of),
    "basket": (b'tea,"rye, dark",jam\nmilk\n', partial(rows_of, format="basket")),
    "adjacency": (b"0\t1 2 3\n6\t7\n", partial(rows_of, format="adjacency")),
    "matrix": (b"user,a,b\nu,1,\nv,,2\n", partial(rows_of, format="matrix")),
    "jester": (b"1,99,2.5\n2,3.5,-1\n", partial(rows_of, format="matrix", missing="99")),
    "items": (
        b'Stock\nid,title\n1,"a, b"\n2,c\n2,d\n',
        lambda path: read_items(ALONE, path).rows(),
    ),
    "mahout": (b"1,10,4\n2\t20\n3,30,1,9\n", mahout_rows),
}


def with_a_damaged_array(content, pick):
    """The archive stays sound, so that its checksums do not stop the reader first."""
    arrays = dict(np.load(io.BytesIO(content)))
    name = pick.choice(sorted(arrays))
    array = np.array([pick.choice([0, 1, 2, 3, -1, 2**31 - 1]) for _ in range(pick.randint(0, 4))])
    arrays[name] = array.astype(pick.choice(["i8", "u4", ">i4", "f4", "f8", "c8", "S3", "?"]))
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def damaged(content, pick):
    if content.startswith(b"PK") and pick.random() < 0.5:
        return with_a_damaged_array(content, pick)
    for _ in range(pick.randint(1, 4)):
        at, piece = pick.randint(0, len(content)), pick.choice(PIECES)
        removed = len(piece)  # an archive's offsets must stay, or nothing gets past them
        if not content.startswith(b"PK"):
            piece = pick.choice([piece, piece, b"", content[at - 9 : at]])
            removed = pick.choice([0, 0, 1, 3, 12])
        content = content[:at] + piece + content[at + removed :]
    return content


def faults_of(kind, path):
    (seed, read), pick = SEEDS[kind], random.Random(kind)
    for _ in range(CASES):
        path.write_bytes(content := damaged(seed, pick))
        signal.alarm(SECONDS)  # with no handler, it also ends a loop in compiled code
        outcomes = []
        for size in (1 << 20, pick.randint(9, 30)):
            blocks.BLOCK_BYTES = size
            try:
                outcomes.append(sorted(read(path), key=str))
            except InputError:
                outcomes.append(None)
            except BaseException as error:  # a panic in Polars is no Exception
                yield f"{content[:200]!r}: {error!r:.200}"
        if outcomes[:1] != outcomes[1:]:
            yield f"{content[:200]!r}: {outcomes}"


def test_damage_never_crashes_and_blocks_never_matter(tmp_path):
    """In a process of its own, as the caps end it. The input that did so is left in the folder."""
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), "2")  # each has a stack
    done = run_python("-m", "tests.io.test_fuzz", tmp_path / "r", env=threads, timeout=None)
    assert not done.stdout


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    for name in SEEDS:
        for fault in islice(faults_of(name, Path(sys.argv[1])), 8):
            print(name, fault)
