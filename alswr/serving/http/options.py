"""What to serve, and where."""

from dataclasses import dataclass

from alswr.errors import InputError
from alswr.inputs import Place, Table
from alswr.settings import check_number

TOKEN_VARIABLE = "ALSWR_TOKEN"


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    items: Table | None = None
    """A table of item ids and details, such as titles, to show and to filter on."""

    events: Place | None = None
    """An SQLite file that keeps the events which are posted. It is made if it is missing."""

    past: Table | None = None
    """Interactions to copy into --events while that is empty, usually the model's training data.
    The next model can then be trained from that file alone."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but a loopback address needs a token."""

    port: int = 8000
    """The port to listen on. 0 takes a free one, which the log names."""

    workers: int = 1
    """How many processes answer requests. They share the model's memory."""

    token_file: Place | None = None
    """A file with the token that requests must bear. Or set the variable ALSWR_TOKEN."""

    def __post_init__(self) -> None:
        check_number("port", self.port, 0, 65_535, whole=True)
        check_number("workers", self.workers, 1, 1024, whole=True)
        if self.past is not None and self.events is None:
            raise InputError("--past needs --events, the file to copy it into")
