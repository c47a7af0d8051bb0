"""The little that alswr asks of a search engine."""

import re
from abc import ABC, abstractmethod
from typing import Any

import polars as pl

from alswr.errors import InputError
from alswr.serving.search.connection import Connection
from alswr.serving.search.layout import Hit, Manifest, Query


class Engine(ABC):
    """One index on one server. A build stays unseen by queries until `swap`."""

    title: str
    """The product, and after `check_version` its version too."""
    least_version: tuple[int, int]
    query_path: str

    def __init__(self, connection: Connection) -> None:
        self.connection, self.name, self.send = connection, connection.name, connection.send

    @abstractmethod
    def manifest(self) -> Manifest | None:
        """That of the build being served, if alswr made one."""

    @abstractmethod
    def version(self) -> str | None:
        """None if the server does not tell."""

    def check_version(self) -> None:
        if (version := self.version()) is None:
            return
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < self.least_version:
            least = ".".join(map(str, self.least_version))
            raise InputError(
                f"{self.connection.shown} is {self.title} {version}, "
                f"and alswr needs {least} or later"
            )
        self.title = f"{self.title} {version}"

    @abstractmethod
    def check_ours(self) -> None:
        """Refuse a name under which somebody else keeps documents."""

    @abstractmethod
    def prepare(self, manifest: Manifest) -> None:
        """Make a place and a schema for the build."""

    @abstractmethod
    def load(self, build: str, documents: pl.DataFrame) -> None:
        """Add a batch, and raise if any of its documents is refused."""

    @abstractmethod
    def count(self, build: str) -> int:
        """Make the build's documents durable and searchable, and count them."""

    @abstractmethod
    def swap(self, manifest: Manifest) -> None:
        """Serve the build, in one step, and delete those that alswr made before it."""

    @abstractmethod
    def discard(self, build: str) -> None:
        """Delete a build that was never served."""

    @abstractmethod
    def request(self, query: Query) -> dict[str, Any]:
        """The body to post to `query_path`."""

    @abstractmethod
    def hits(self, answer: dict[str, Any]) -> list[Hit]:
        """Read the answer to a request."""

    def find(self, query: Query) -> list[Hit]:
        return self.hits(self.send("POST", self.query_path, self.request(query)))

    def _not_ours(self) -> InputError:
        return InputError(
            f"{self.connection.shown} was not made by alswr, so it is left alone; "
            "choose another name"
        )

    def _incomplete(self) -> InputError:
        return InputError(f"{self.connection.shown} searched only a part of the index")
