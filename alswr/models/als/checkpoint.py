"""What the checkpoint of an ALS fit holds, and what must be the same to resume from it."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from alswr.data import fingerprints
from alswr.data.matrix import Matrix
from alswr.io.places import shown
from alswr.models.als.fitting import FitState
from alswr.models.als.holdout import Holdout
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainFiles, TrainOptions
from alswr.models.als.trainer import Trainer
from alswr.models.checkpoint import CheckpointFile
from alswr.models.tables import State, Tables
from alswr.parallel.link import Link
from alswr.parallel.partition import Partition

ShardedTable = tuple[str, Partition, np.ndarray]


class Checkpoint:
    """Creating it and every method are collective. Without a file they do nothing."""

    def __init__(
        self,
        files: TrainFiles,
        matrix: Matrix,
        options: TrainOptions,
        validation: Holdout | None = None,
        other_data: Callable[[], dict[str, Any]] = dict,
        other_tables: Callable[[], Iterable[ShardedTable]] = tuple,
    ) -> None:
        """`other_data` must be the same to resume. `other_tables` are saved and filled too."""
        self._other_tables = other_tables
        self.file = CheckpointFile(
            matrix.group,
            files.checkpoint,
            lambda: {
                "data": _data(matrix, validation) | other_data(),
                "settings": _settings(files, options),
            },
        )

    def restore(self, trainer: Trainer) -> FitState | None:
        """Fill the trainer's factors from the file, if there is one. Call it before `observe`."""
        self._trainer, found = trainer, []

        def read(tables: Tables) -> str:
            for name, partition, rows in self._tables():
                rows[:] = tables.rows(name, partition, row_shape=rows.shape[1:])
            # The link chose the scheme, and so the last bits. Measured again, it might not.
            if "link" in tables and trainer.planner.link is None:
                ranks, speed = tables.nested("link")
                trainer.planner.link = Link(speed) if ranks == trainer.group.size else None
            fields = tables.nested("state")
            found.append(FitState(**fields | {"objective": Objective(**fields["objective"])}))
            return _progress(found[0])

        self.file.resume(read)
        return found[0] if found else None

    def observe(self, state: FitState) -> None:
        """Save if it is time to. Raises Interrupted, having saved, if a signal asked for that."""

        def saved() -> State:
            attributes = {
                "iteration": len(state.loss),
                "state": json.dumps(asdict(state), default=float),
            }
            if (link := self._trainer.planner.link) and link.joins_hosts:
                attributes["link"] = [self._trainer.group.size, link.bytes_per_second]
            return State(attributes, {name: rows for name, _, rows in self._tables()})

        self.file.observe(saved, _progress(state), now=len(state.loss) == 1)

    def _tables(self) -> Iterator[ShardedTable]:
        """Both sides, as conjugate gradient starts from the last vectors."""
        for side in ("users", "items"):
            partition = getattr(self._trainer.matrix, side).partition
            factors = getattr(self._trainer, side)
            yield f"{side}/factors", partition, factors.unpadded
            yield f"{side}/bias", partition, factors.bias
        yield from self._other_tables()


def _data(matrix: Matrix, validation: Holdout | None) -> dict[str, Any]:
    group, summary, users = matrix.group, matrix.summary, matrix.users.partition
    held_out = None
    if validation is not None:
        owners = group.partition(len(validation.users))
        held_out = fingerprints.of_sparse(group, owners, validation.hidden)
        held_out += fingerprints.of_array(group, owners, validation.users + np.int32(users.start))
    return {
        **{name: int(getattr(summary, name)) for name in ("ratings", "users", "items")},
        "ids": fingerprints.of_ids(matrix.users) + fingerprints.of_ids(matrix.items),
        "pairs or their values": fingerprints.of_sparse(group, users, matrix.by_user),
        "validation rows": held_out,
    }


def _settings(files: TrainFiles, options: TrainOptions) -> dict[str, Any]:
    """Those that can change the model, each in one spelling."""
    settings = asdict(options) | {"factors": options.factor_count}
    settings["implicit"] = options.wants_implicit
    settings |= {"half_life": options.half_life_seconds, "weight": options.weights() or None}
    settings["primary"] = None if options.primary is None else str(options.primary)
    init = files.init
    settings["init"] = shown(init) if isinstance(init, str | os.PathLike) else init and "a model"
    return {name: own for name, own in settings.items() if name not in ("explicit", "exchange")}


def _progress(state: FitState) -> str:
    if state.loss:
        return f"after iteration {len(state.loss)}"
    return f"after trial {len(state.trials)} of the search"
