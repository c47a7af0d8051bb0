"""A damaged model file is refused, whether or not it is recent enough to have checksums."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import alswr
from tests.models.kinds import FITS, TRAIN
from tests.support import run_python

RELEASED = Path(__file__).parents[1] / "released" / "version1"


def put(name, change):
    def edit(file):
        rows = change(file[name][:])
        del file[name]
        file[name] = rows

    return edit


def cell(name, place, value):
    return lambda file: file[name].__setitem__(place, value)


def attribute(name, value):
    return lambda file: file.attrs.__setitem__(name, value)


def edited(source, edit, folder, write):
    """Each rank edits a copy of its own, and the root's is shared."""
    shutil.copy(source, own := folder / f"{np.random.default_rng().integers(1 << 62)}")
    with h5py.File(own, "r+") as file:
        edit(file)
    return write("damaged.h5", own.read_bytes())


def assert_refused(path, comm=None):
    with pytest.raises(alswr.InputError, match="damaged") as caught:
        alswr.load(path, comm=comm)
    assert caught.value.file == str(path)


IMPOSSIBLE = {
    "a NaN vector": cell("items/factors", -1, np.nan),
    "an infinite bias": cell("users/bias", 0, np.inf),
    "missing columns": put("items/factors", lambda rows: rows[:, :3]),
    "missing rows": put("users/factors", lambda rows: rows[1:]),
    "a missing table": lambda file: file.pop("items/bias"),
    "unsorted ids": put("items/id", lambda ids: np.roll(ids, len(ids) // 3)),
    "a repeated id": put("users/id", lambda ids: np.append(ids[:-1], ids[-2])),
    "zeroed entries": cell("seen/columns", slice(-20, None), 0),
    "a NaN rating": cell("seen/values", 3, np.nan),
    "broken JSON": attribute("training", '{"users": '),
    "other JSON": attribute("training", "[]"),
    "text for a number": attribute("reg", "high"),
    "a NaN mean": attribute("mean", np.nan),
    "another size": attribute("factors", 3),
    "a missing attribute": lambda file: file.attrs.pop("implicit"),
}


@pytest.mark.mpi
def test_a_released_file_is_checked_for_what_no_model_holds(comm, folder, write):
    for edit in IMPOSSIBLE.values():
        assert_refused(edited(RELEASED / "explicit-integer.h5", edit, folder, write), comm)
    for edit in (cell("indicators/values", 0, np.nan), cell("items/id", 0, "zzz")):
        assert_refused(edited(RELEASED / "cooccurrence-text.h5", edit, folder, write), comm)


@pytest.mark.mpi
def test_a_zeroed_tail_is_found_without_checksums(comm, folder, write):
    data = alswr.generate(users=60, items=60, ratings=900)
    alswr.train(data, explicit=True, factors=8, reg=0.1, comm=comm, output=folder / "m.h5")

    def zeroed(name, count):
        def edit(file):
            del file.attrs["checksums"]
            file[name][:] = np.append(file[name][:].ravel()[:-count], [0] * count).reshape(
                file[name].shape
            )

        return edited(folder / "m.h5", edit, folder, write)

    assert_refused(zeroed("items/factors", 100), comm)
    assert_refused(zeroed("items/bias", 10), comm)
    assert not alswr.load(zeroed("items/factors", 3 * 8)).item_factors[-3:].any()


@pytest.mark.parametrize("kind", FITS)
def test_any_change_to_a_new_file_is_found(kind, folder, write):
    FITS[kind](TRAIN).save(path := folder / "m.h5")
    whole, names = path.read_bytes(), []
    with h5py.File(path) as file:
        file.visit(names.append)
        tables = [file[name].id for name in names if isinstance(file[name], h5py.Dataset)]
        places = [own.get_offset() + own.get_storage_size() // 2 for own in tables]
        attributes = set(file.attrs) - {"format_version"}
    for place in places:
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        assert_refused(write("damaged.h5", flipped))
    for name in attributes:
        assert_refused(edited(path, attribute(name, 77), folder, write))
    kept = len(whole) * 9 // 10
    assert_refused(write("damaged.h5", whole[:kept]))
    assert_refused(write("damaged.h5", whole[:kept].ljust(len(whole), b"\0")))


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_model_that_is_open_in_h5py_loads(mode, folder):
    (model := FITS["als explicit"](TRAIN)).save(path := folder / "m.h5")
    with h5py.File(path, mode) as file:
        np.testing.assert_array_equal(alswr.load(path).item_factors, file["items/factors"])
        model.save(path)


def test_a_note_of_ones_own_is_no_damage(folder, write):
    (model := FITS["cooccurrence"](TRAIN)).save(path := folder / "m.h5")
    noted = edited(path, attribute("owner", "ann"), folder, write)
    assert alswr.load(noted).facts() == model.facts()


def test_zeroed_texts_do_not_hang_the_reader(write):
    whole = (RELEASED / "cooccurrence-text.h5").read_bytes()
    start = whole.index(b"GCOL") + 100
    assert_refused(write("damaged.h5", whole[:start] + bytes(200) + whole[start + 200 :]))


def test_a_refusal_that_outlives_the_interpreter_does_not_crash_it(tmp_path):
    (tmp_path / "m.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(4000))
    program = """
import ctypes, alswr
try:
    alswr.load("m.h5")
except alswr.InputError as error:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(error))
    print("refused")
"""
    done = run_python("-c", program, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "refused\n")
