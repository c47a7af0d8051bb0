"""An atomic write of several outputs: none changes until all have been written."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io import folders
from alswr.io.files import replacing
from alswr.io.options import WriteOptions
from alswr.io.output import Frames, names_folder, open_output
from alswr.io.overwriting import would_overwrite
from alswr.io.places import explained, is_database, shown
from alswr.parallel.group import Group


class Outputs:
    """Files or folders. Creating this checks them, and it and `write` are collective."""

    def __init__(
        self, group: Group, places: Sequence[Place], options: WriteOptions, inputs: Sequence[Any]
    ) -> None:
        self.group, self.places, self.options = group, places, options
        for number, place in enumerate(places):
            if is_database(place) or place == "-":
                raise InputError(
                    f"the output {shown(place)} must be a file or a folder", file=shown(place)
                )
            open_output(group, place, options, inputs)
            others = [*places[:number], *places[number + 1 :]]
            with group.agreed():
                if any(would_overwrite(place, other) for other in others):
                    name = shown(place)
                    raise InputError(f"{name} is, or holds, the other output", file=name)

    def write(self, *tables: Frames) -> None:
        """Write each table in turn under a hidden name, and then give all of them their own."""
        with ExitStack() as stack:
            for place, frames in zip(self.places, tables, strict=True):
                hidden = stack.enter_context(self._staged(place))
                try:
                    open_output(self.group, hidden, self.options).write(frames)
                except InputError as error:
                    message = error.message.replace(shown(hidden), shown(place))
                    raise error.with_message(message, file=shown(place)) from None

    @contextmanager
    def _staged(self, place: Place) -> Iterator[str]:
        group = self.group
        with group.agreed():
            is_folder = group.is_root and names_folder(place)
        if group.broadcast(is_folder):
            # The block does communicate, but all ranks leave it together.
            with folders.publishing(group, place) as staging:
                yield f"{staging}/"
            return
        with ExitStack() as stack:
            named = None
            with group.agreed():
                if group.is_root:
                    temporary = stack.enter_context(replacing(place))
                    # The ending picks the format, and a link's target may have another.
                    named = temporary.with_name(f"{temporary.name}-{Path(place).name[-20:]}")
                    stack.callback(named.unlink, missing_ok=True)
            yield group.broadcast(str(named))
            with group.agreed(), explained("write", place), stack.pop_all():
                if named:
                    named.replace(temporary)
