"""Saves a fit as it goes, by global row, so that any number of ranks can resume it."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from alswr.errors import InputError, Interrupted
from alswr.inputs import Place
from alswr.io import files
from alswr.io.overwriting import would_overwrite
from alswr.io.places import shown
from alswr.models.file import CHECKPOINT, check_model_output, open_model, write_model
from alswr.models.tables import State, Tables
from alswr.parallel import stopping
from alswr.parallel.group import Group
from alswr.settings import flag

WORK_PER_SAVE = 25
"""The next save waits for this many times as long as the last one took."""


class CheckpointFile:
    """Creating it and every method are collective. Without a path they do nothing."""

    def __init__(
        self, group: Group, path: Place | None, identity: Callable[[], dict[str, Any]]
    ) -> None:
        """`identity` gives the `data` and the `settings` that a resumed job must share."""
        self._group, self._path, self._due = group, path, 0.0
        if path is not None:
            self._identity = json.loads(json.dumps(identity(), default=float))

    def resume(self, read: Callable[[Tables], str]) -> None:
        """If there is a file, `read` takes its tables, and says how far the fit had come."""
        group = self._group
        if self._path is None:
            return
        with group.agreed():
            exists = group.is_root and files.first_bytes(self._path) != b""
            if group.is_root:
                files.remove_unfinished(self._path)
        if group.broadcast(exists):
            with open_model(group, self._path) as file:
                self._check_same_job(file.nested("identity"))
                group.say(f"Resuming from {shown(self._path)} {read(file)}")

    def observe(self, state: Callable[[], State], progress: str, *, now: bool = False) -> None:
        """Save a `state` if it is time to. Raises Interrupted, having saved, after a signal."""
        if self._path is None:
            return
        signal = stopping.requested(self._group)
        if signal or now or self._group.broadcast(time.monotonic() >= self._due):
            started, (attributes, tables) = time.monotonic(), state()
            attributes = {"kind": CHECKPOINT, "identity": self._identity, **attributes}
            write_model(self._group, self._path, attributes, tables)
            finished = time.monotonic()
            self._due = finished + WORK_PER_SAVE * (finished - started)
        if signal:
            raise Interrupted(
                f"stopped by {signal} {progress}; the same command resumes from {shown(self._path)}"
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

    def _check_same_job(self, then: Mapping[str, Any]) -> None:
        if then.get("kind") != self._identity.get("kind"):
            raise self._refusal("was made by another command")
        for part in ("data", "settings"):
            for name, value in self._identity[part].items():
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


def check_checkpoint(group: Group, path: Place | None, inputs: Iterable[object]) -> None:
    """Collective. Before the work, refuse a checkpoint that would replace something else."""
    with group.agreed():
        if group.is_root and path is not None:
            check_model_output(path, inputs, CHECKPOINT)


def _spoken(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "not given" if value is None else str(value)
