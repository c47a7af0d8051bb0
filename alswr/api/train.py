from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any

from alswr.algorithms.als.choosing import choose, describe, users_to_rank
from alswr.algorithms.als.feedback import is_implicit
from alswr.algorithms.als.fitting import FitState, fit
from alswr.algorithms.als.holdout import Holdout, hiding
from alswr.algorithms.als.starting import Objectives
from alswr.algorithms.als.trainer import Trainer
from alswr.data.building import assemble, collect, on_ids
from alswr.data.matrix import Matrix
from alswr.errors import InputError
from alswr.io.ratings import read_ratings
from alswr.models.als import AlsModel, Side
from alswr.models.popular import count_popularity
from alswr.options.keywords import from_keywords
from alswr.options.reading import Duplicates, ReadOptions
from alswr.options.training import TrainFiles, TrainOptions
from alswr.parallel.group import Group
from alswr.parallel.phases import Phases
from alswr.parallel.world import join
from alswr.progress import task


def train(data: Any, *, comm: Any = None, threads: int | None = None, **options: Any) -> AlsModel:
    """Train ALS on a path, a pandas, Polars or Arrow table, or a SciPy sparse matrix.

    The options are those of `alswr train`, such as factors=64, implicit=True or reg=0.05. Under
    `comm` the call is collective.
    """
    settings = from_keywords(options, ReadOptions, TrainOptions, TrainFiles)
    return train_model(join(comm, threads), data, *settings)


def train_model(
    group: Group, data: Any, reading: ReadOptions, options: TrainOptions, files: TrainFiles
) -> AlsModel:
    """Collective."""
    phases = Phases(group)
    matrix, implicit, merged_by = read_matrix(group, data, reading, options, phases)
    validation = None
    if files.validation is not None:
        with phases.timing("reading"):
            validation = _read_validation(matrix, files.validation, reading, implicit, merged_by)
    with phases.timing("partitioning"), task("Partitioning by item"):
        trainer = Trainer(matrix, options)

    with phases.timing("solving"):
        objectives = Objectives.of(matrix, options, implicit=implicit)
        state = FitState(objectives.at({}), searching=bool(objectives.open_dials))
        trainer.add_noise(objectives.noise_scale(options.factor_count), options.seed)
        observe = lambda state: None
        if state.searching:
            ranked = users_to_rank(matrix.summary) if implicit else None
            with (
                nullcontext(validation)
                if validation
                else hiding(matrix, options.seed, ranked) as holdout
            ):
                choose(trainer, objectives, holdout, state, observe)
            state.searching = False
            group.say(f"Chose {describe(state.objective)}")
        fit(trainer, state, observe, validation.error if validation else None)
    facts = {"value_mean": objectives.mean, "merged_by": merged_by, "resumed_from": 0}
    return finished_model(trainer, state, {**facts, **phases.report()})


def read_matrix(
    group: Group, data: Any, reading: ReadOptions, options: TrainOptions, phases: Phases
) -> tuple[Matrix, bool, Duplicates]:
    """Collective. Also returns whether the data is implicit, and how repeats were merged."""
    with phases.timing("reading"):
        entries = collect(group, read_ratings(group, data, reading))
    implicit = True if options.preset == "implicit" else options.wants_implicit
    if implicit is None:
        implicit = is_implicit(group, entries)
    if not implicit and "value" not in entries.fields:
        raise InputError("--explicit needs ratings, and there is no value column; see --value-col")
    if not implicit and options.alpha != "auto":
        raise InputError("--alpha weighs implicit feedback; add --implicit, or leave it out")
    merged_by = reading.duplicates or ("sum" if implicit or options.preset == "mahout" else "last")
    with phases.timing("partitioning"), task("Partitioning by user"):
        matrix = assemble(group, entries, merged_by)
    summary = matrix.summary
    merged = (
        f" ({summary.duplicates:,} repeats merged by {merged_by})" if summary.duplicates else ""
    )
    group.say(
        f"{summary.ratings:,} ratings of {summary.items:,} items by {summary.users:,} users{merged}"
    )
    if (implicit or options.preset == "mahout") and summary.value_min <= 0 <= summary.value_max:
        if summary.value_min == summary.value_max:
            raise InputError("every value is 0, which means no interaction")
        matrix = replace(matrix, by_user=matrix.by_user.where(matrix.by_user.values != 0))
    return matrix, implicit, merged_by


def finished_model(trainer: Trainer, state: FitState, facts: dict[str, Any]) -> AlsModel:
    """Collective."""
    group, matrix, options, objective = (
        trainer.group,
        trainer.matrix,
        trainer.options,
        state.objective,
    )
    training = {
        **asdict(matrix.summary),
        "factors": options.factor_count,
        **asdict(objective),
        **{name: getattr(options, name) for name in ("solver", "seed", "preset")},
        "iterations": len(state.loss),
        **{name: own for name, own in asdict(state).items() if isinstance(own, list)},
        "ranks": group.size,
        "threads": group.threads.count,
        "exchange": trainer.exchange_methods,
        **facts,
    }
    popularity = count_popularity(group, matrix.by_user, matrix.items, not objective.implicit)
    users, items = Side(matrix.users, trainer.users), Side(matrix.items, trainer.items)
    return AlsModel(users, items, matrix.by_user, popularity, objective, training)


def _read_validation(
    matrix: Matrix, data: Any, reading: ReadOptions, implicit: bool, merged_by: Duplicates
) -> Holdout:
    group = matrix.group
    entries = collect(group, read_ratings(group, data, reading))
    if not implicit and "value" not in entries.fields:
        raise InputError("--validation needs ratings, and it has no value column")
    rows = assemble(group, on_ids(group, entries, matrix.users, matrix.items), merged_by).by_user
    holdout = Holdout.beside(matrix, rows, implicit=implicit)
    if not holdout.size:
        raise InputError("no row of --validation has both a user and an item that are trained")
    return holdout
