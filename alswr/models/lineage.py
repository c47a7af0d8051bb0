"""The files that a model comes from, so that saving it loses nothing that they hold."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.files import claimed
from alswr.io.filesystems import file_system
from alswr.io.places import shown
from alswr.models.file import stamp_of


@dataclass
class Lineage:
    stamps: dict[str, str] = field(default_factory=dict)
    """What each file held when the model was loaded from it or saved to it."""
    is_update: bool = False
    """Whether the model adds to those files' content, and so must not undo others' additions."""
    larger: dict[str, str] = field(default_factory=dict)
    """For the stamp of a model that this one started from and mostly lacks, what it lacks."""

    def note(self, path: Place, stamp: str) -> None:
        self.stamps[file_system(path).identity(path)] = stamp

    def updated(self) -> Lineage:
        """That of a copy into which rows were folded."""
        return Lineage(dict(self.stamps), True, self.larger)

    @contextmanager
    def guard(self, path: Place) -> Iterator[None]:
        """Held while the model takes the place of a file."""
        expected = self.stamps.get(file_system(path).identity(path)) if self.is_update else None
        with claimed(path) if expected else nullcontext():
            held = stamp_of(path) if expected or self.larger else None
            if expected and held not in (None, expected):
                raise InputError(
                    f"{shown(path)} has been replaced since it was read, and saving would undo "
                    "that; run fold-in again on the file as it is now",
                    file=shown(path),
                )
            if held in self.larger:
                raise InputError(
                    f"replacing {shown(path)} would lose {self.larger[held]}, as --init keeps only "
                    "what the new data has. To add rows to a model use fold-in, or else give the "
                    "new model another name",
                    file=shown(path),
                )
            yield
