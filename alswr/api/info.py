from dataclasses import asdict
from typing import Any

from alswr.api.load import load_model
from alswr.data.building import assemble, collect
from alswr.data.matrix import Matrix
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.models.als.options import PlanOptions, TrainOptions
from alswr.models.als.planning import plan
from alswr.models.base import Model
from alswr.models.file import is_model_file
from alswr.parallel.group import Group
from alswr.parallel.world import join
from alswr.settings import from_keywords


def info(
    source: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> dict[str, Any]:
    """The size of an input, or a model's size and settings.

    With plan=True, `ranks` and `factors`, the key "plan" holds what training would cost.
    """
    return describe(join(comm, threads), source, *from_keywords(options, ReadOptions, PlanOptions))


def describe(
    group: Group, source: Any, reading: ReadOptions, planning: PlanOptions = PlanOptions()
) -> dict[str, Any]:
    """Collective."""
    if isinstance(source, Model) or group.broadcast(is_model_file(source)):
        if planning.plan:
            raise InputError("--plan needs the ratings to be trained on, and this is a model")
        model = (
            source if isinstance(source, Model) else load_model(group, source, only_factors=True)
        )
        return model.facts()
    entries = collect(group, read_ratings(group, source, reading))
    has_values = "value" in entries.fields
    matrix = assemble(group, entries, reading.duplicates or "last")
    facts = {**asdict(matrix.summary), "has_values": has_values, **_shape(matrix)}
    if planning.plan:
        options = TrainOptions(factors=planning.factors)
        facts["plan"] = plan(matrix, planning.ranks or group.size, options)
    return facts


def _shape(matrix: Matrix) -> dict[str, Any]:
    summary = matrix.summary
    longest = max(matrix.group.gather_all(int(matrix.by_user.counts.max(initial=0))))
    return {
        "density": summary.ratings / (summary.users * summary.items),
        "ratings_per_user": summary.ratings / summary.users,
        "ratings_per_item": summary.ratings / summary.items,
        "longest_history": longest,
    }
