"""Saves training as it goes, by global row, so that any number of ranks can resume it."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from alswr.data import fingerprints
from alswr.data.matrix import Matrix
from alswr.errors import InputError, Interrupted
from alswr.io import files
from alswr.io.overwriting import would_overwrite
from alswr.io.places import shown
from alswr.models.als.fitting import FitState
from alswr.models.als.holdout import Holdout
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainFiles, TrainOptions
from alswr.models.als.trainer import Trainer
from alswr.models.file import CHECKPOINT, open_model, write_model
from alswr.parallel import stopping
from alswr.parallel.partition import Partition
from alswr.settings import flag

WORK_PER_SAVE = 25
"""The next save waits for this many times as long as the last one took."""


class Checkpoint:
    """Creating it and every method are collective. Without a file they do nothing."""

    def __init__(
        self,
        files: TrainFiles,
        matrix: Matrix,
        options: TrainOptions,
        validation: Holdout | None = None,
    ) -> None:
        self._path, self._group = files.checkpoint, matrix.group
        self._due = 0.0
        if self._path is not None:
            self._identity = {
                "data": _data(matrix, validation),
                "settings": json.loads(json.dumps(_settings(files, options), default=float)),
            }

    def restore(self, trainer: Trainer) -> FitState | None:
        """Fill the trainer's factors from the file, if there is one. Call it before `observe`."""
        self._trainer, group = trainer, self._group
        if self._path is None:
            return None
        with group.agreed():
            exists = group.is_root and files.first_bytes(self._path) != b""
            if group.is_root:
                files.remove_unfinished(self._path)
        if not group.broadcast(exists):
            return None
        with open_model(group, self._path) as file:
            self._check_same_job(file.nested("identity"))
            for name, partition, rows in self._tables():
                rows[:] = file.rows(name, partition, row_shape=rows.shape[1:])
            fields = file.nested("state")
        state = FitState(**fields | {"objective": Objective(**fields["objective"])})
        group.say(f"Resuming from {shown(self._path)} {_progress(state)}")
        return state

    def observe(self, state: FitState) -> None:
        """Save if it is time to. Raises Interrupted, having saved, if a signal asked for that."""
        if self._path is None:
            return
        signal = stopping.requested(self._group)
        if signal or len(state.loss) == 1 or self._group.broadcast(time.monotonic() >= self._due):
            started = time.monotonic()
            self._save(state)
            finished = time.monotonic()
            self._due = finished + WORK_PER_SAVE * (finished - started)
        if signal:
            raise Interrupted(
                f"stopped by {signal} {_progress(state)}; "
                f"the same command resumes from {shown(self._path)}"
            )

    def remove(self, model_path: Any) -> None:
        """Once the model is saved. What killed attempts left of it goes too."""
        if self._path is None:
            return
        with self._group.agreed():
            if self._group.is_root:
                files.remove_unfinished(model_path)
                if not would_overwrite(self._path, model_path):
                    files.remove(self._path)
        self._path = None

    def _save(self, state: FitState) -> None:
        identity, saved = json.dumps(self._identity), json.dumps(asdict(state), default=float)
        attributes = {
            "kind": CHECKPOINT,
            "iteration": len(state.loss),
            "identity": identity,
            "state": saved,
        }
        shards = {name: rows for name, _, rows in self._tables()}
        write_model(self._group, self._path, attributes, shards)

    def _tables(self) -> Iterator[tuple[str, Partition, np.ndarray]]:
        """Both sides, as conjugate gradient starts from the last vectors."""
        for side in ("users", "items"):
            partition = getattr(self._trainer.matrix, side).partition
            factors = getattr(self._trainer, side)
            yield f"{side}/factors", partition, factors.unpadded
            yield f"{side}/bias", partition, factors.bias

    def _check_same_job(self, then: Mapping[str, Any]) -> None:
        for part, now in self._identity.items():
            for name, value in now.items():
                if (old := then[part].get(name)) == value:
                    continue
                if part == "settings":
                    change = f"{flag(name)} was {_spoken(old)} and is now {_spoken(value)}"
                elif isinstance(value, int):
                    change = f"it had {old:,} {name}, and this has {value:,}"
                else:
                    change = f"the {name} differ"
                raise self._refusal(f"was made with other {part}: {change}")

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"the checkpoint {shown(self._path or '')} {reason}. Delete it to start afresh",
            file=shown(self._path or ""),
        )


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


def _spoken(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "not given" if value is None else str(value)


def _progress(state: FitState) -> str:
    if state.loss:
        return f"after iteration {len(state.loss)}"
    return f"after trial {len(state.trials)} of the search"
