"""How to reach a search engine, what to put in it, and what to ask of it."""

from dataclasses import dataclass

from alswr.inputs import Actions, Place, Table, Weights
from alswr.needs import Need, only_for
from alswr.settings import check_number, named_numbers

MOST_RESULTS = 10_000  # OpenSearch's own limit

_HTTPS = Need(
    "https URL",
    lambda call: str(call.given.get("url") or call.given["to"]).lower().startswith("https:"),
)


@dataclass(frozen=True, kw_only=True)
class ConnectOptions:
    ca_cert: Place | None = only_for(_HTTPS)
    """A PEM file of the authorities to trust for https, instead of the usual ones."""

    client_cert: Place | None = only_for(_HTTPS)
    """A PEM file with a certificate and its key, for a server that asks for one."""

    timeout: float = 120
    """The seconds to wait for each answer."""

    def __post_init__(self) -> None:
        check_number("timeout", self.timeout, 0.001, 86_400)


@dataclass(frozen=True, kw_only=True)
class IndexOptions:
    items: Table | None = None
    """A table of item ids and details to show and to filter on: text, categories, lat and lon,
    available_from and available_until."""

    connections: int = 2
    """How many batches each rank sends at a time."""

    def __post_init__(self) -> None:
        check_number("connections", self.connections, 1, 64, whole=True)


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    history: Table | None = None
    """The interactions to recommend from. Without any, the popular items are listed."""

    also: Actions | None = None
    """NAME=INPUT: the history of a secondary action. May be repeated."""

    boost: Weights | None = None
    """NAME=X: multiply an action's votes by X. May be repeated."""

    top: int = 10
    """The length of each list."""

    include_seen: bool = False
    """Also list items that the user already has."""

    text: str | None = None
    """Keep items whose details hold all of these words."""

    details: bool = True
    """Show the indexed details beside each item."""

    show_query: bool = False
    """Print each user's request as a line of JSON, instead of sending it."""

    def __post_init__(self) -> None:
        check_number("top", self.top, 1, MOST_RESULTS, whole=True)
        self.boosts()

    def boosts(self) -> dict[str, float]:
        return named_numbers("boost", self.boost)
