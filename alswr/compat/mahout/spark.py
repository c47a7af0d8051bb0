"""spark-itemsimilarity and spark-rowsimilarity."""

from functools import partial

from alswr.compat.mahout.flags import Flags
from alswr.compat.mahout.reading import events, places_of, read_lines, row_elements
from alswr.compat.mahout.sampling import capped_columns
from alswr.compat.mahout.writing import BLOCK_ENTRIES, ListLayout, check_output, write_lines
from alswr.data.building import build_matrices
from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.errors import InputError
from alswr.io.places import shown
from alswr.kernels.topk import Lists
from alswr.neighbors.options import NeighborOptions
from alswr.neighbors.sparse import neighbors_among, sparse_neighbors
from alswr.parallel.group import Group
from alswr.parallel.partition import spans

_SELF, _CROSS = "similarity-matrix", "cross-similarity-matrix"


def spark_itemsimilarity(group: Group, flags: Flags) -> None:
    """Collective. Each action goes by the name of its output folder."""
    actions = {_SELF: (flags.input, flags.filter1)}
    if flags.input2 is not None or flags.filter2 is not None:
        actions[_CROSS] = flags.input2 or flags.input, flags.filter2
    folders = {name: f"{flags.output.rstrip('/')}/{name}" for name in actions}
    for folder in folders.values():
        check_output(group, flags, folder, places_of(flags.input) + places_of(flags.input2))

    sources = {}
    for name in actions if flags.input2 else [_SELF]:
        held = [name] if flags.input2 else actions
        convert = partial(events, flags=flags, actions={actions[own][1]: own for own in held})
        sources[name] = read_lines(group, actions[name][0], convert, flags)
    matrices = build_matrices(group, sources, "last")
    layout, columns = _layout(flags), {}
    for name, (place, action) in actions.items():
        if name not in matrices:
            wanted = "rows of data" if action is None else f"row with the action {action!r}"
            raise InputError(f"{shown(place)} has no {wanted}", file=shown(place))
        own, caps = matrices[name], (flags.maxPrefs,) * 2
        layout.check(matrices[_SELF].items, own.items)
        columns[name] = capped_columns(own.by_user, own.users, own.items, caps, flags.randomSeed)

    options = _llr(flags.maxSimilaritiesPerItem)
    found = {_SELF: sparse_neighbors(group, columns[_SELF], options)}
    if _CROSS in actions:
        found[_CROSS] = neighbors_among(group, columns[_SELF], columns[_CROSS], options)
    for name, lists in found.items():
        _write(folders[name], layout, matrices[_SELF].items, matrices[name].items, lists)


def spark_rowsimilarity(group: Group, flags: Flags) -> None:
    """Collective. Write each row's most similar rows, as Mahout's Spark job does."""
    check_output(group, flags, flags.output, places_of(flags.input))
    batches = read_lines(group, flags.input, partial(row_elements, flags=flags), flags)
    matrix = build_matrices(group, {"": batches}, "last").get("elements")
    if matrix is None:
        raise InputError(
            f"no line of {shown(flags.input)} has an id, --rowKeyDelim and elements",
            file=shown(flags.input),
        )
    ids, layout, caps = matrix.users, _layout(flags), (flags.maxObservations,) * 2
    layout.check(ids, ids)
    columns = capped_columns(matrix.by_user, ids, matrix.items, caps, flags.randomSeed)
    rows = transpose(group, columns, matrix.items.partition, ids.partition)
    lists = sparse_neighbors(group, rows, _llr(flags.maxSimilaritiesPerRow))
    _write(flags.output, layout, ids, ids, lists)


def _llr(top: int) -> NeighborOptions:
    return NeighborOptions(top=top, measure="llr", unsigned=True)


def _layout(flags: Flags) -> ListLayout:
    before_score = None if flags.omitStrength else flags.columnIdStrengthDelim
    return ListLayout(flags.rowKeyDelim, before_score, flags.elementDelim)


def _write(folder: str, layout: ListLayout, rows: Ids, elements: Ids, lists: Lists) -> None:
    """Collective. Write each row's list of elements as one line of a part file."""
    names = elements.gathered()
    lines = (
        layout.lines(rows.local[start:stop], names, Lists(lists.heaps[start:stop]).entries())
        for start, stop in spans(len(lists), max(BLOCK_ENTRIES // lists.top, 1))
    )
    write_lines(rows.group, folder, "part-", lines)
