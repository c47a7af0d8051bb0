"""Finds and selects the entries of compressed rows by their columns."""

import numpy as np

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.vector import at


@routine
def first_from(columns: np.ndarray, start: int, stop: int, column: int) -> int:
    """The first place from `start` up to `stop` whose column is at least the given one."""
    while start < stop:
        middle = (start + stop) // 2
        if columns[middle] < column:
            start = middle + 1
        else:
            stop = middle
    return start


@kernel
def assign(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    cell_rows: np.ndarray,
    cell_columns: np.ndarray,
    cell_values: np.ndarray,
) -> None:
    """Overwrite the values in these cells. Cells that hold no entry are skipped."""
    for cell in range(len(cell_rows)):
        start, stop = starts[cell_rows[cell]], starts[cell_rows[cell] + 1]
        place = first_from(columns, start, stop, cell_columns[cell])
        if place < stop and columns[place] == cell_columns[cell]:
            values[place] = cell_values[cell]


@kernel
def copy_shared(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    other_starts: np.ndarray,
    other_columns: np.ndarray,
    other_values: np.ndarray,
) -> None:
    """Copy the values of the cells that both matrices have."""
    for row in range(len(starts) - 1):
        place, other = starts[row], other_starts[row]
        while place < starts[row + 1] and other < other_starts[row + 1]:
            left, right = at(columns, 0)[place], at(other_columns, 0)[other]
            if left == right:
                other_values[other] = values[place]
            place, other = place + (left <= right), other + (right <= left)


@kernel
def select_columns(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    numbers: np.ndarray,
    kept_starts: np.ndarray,
    kept_columns: np.ndarray,
    kept_values: np.ndarray,
) -> None:
    """Copy the entries whose column has a number from 0 up, under that number.

    The kept arrays have room for one entry more, which spares the loop a branch.
    """
    place, number_of = 0, at(numbers, 0)
    new_columns, new_values = at(kept_columns, 0), at(kept_values, 0)
    for row in range(len(starts) - 1):
        kept_starts[row] = place
        for entry in range(starts[row], starts[row + 1]):
            number = number_of[at(columns, 0)[entry]]
            new_columns[place], new_values[place] = number, at(values, 0)[entry]
            place += number >= 0
    kept_starts[len(starts) - 1] = place


@kernel
def transpose_columns(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    first_row: int,
    numbers: np.ndarray,
    cursors: np.ndarray,
    new_columns: np.ndarray,
    new_values: np.ndarray,
) -> None:
    """Append each entry whose column has a number from 0 up to the new row of that number."""
    number_of, cursor = at(numbers, 0), at(cursors, 0)
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            number = number_of[at(columns, 0)[entry]]
            if number >= 0:
                place = cursor[number]
                at(new_columns, 0)[place] = first_row + row
                at(new_values, 0)[place] = at(values, 0)[entry]
                cursor[number] = place + 1
