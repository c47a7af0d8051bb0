"""Solr, alone or as SolrCloud.

A lone Solr cannot be sent the configuration of a new core, so builds share one core. One more
document, the pointer, names the build that is served, and every query joins on it.
"""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

import polars as pl

from alswr.errors import InputError
from alswr.serving.search.connection import Connection
from alswr.serving.search.engine import Engine
from alswr.serving.search.layout import SEPARATOR, Hit, Manifest, Query, timestamp
from alswr.serving.search.solr_schema import schema_commands

_POINTER = "alswr"
_ABSENT = -1  # as a version: the document must not exist
_SERVED = f"{{!join from=alswr_serves to=alswr_build}}id:{_POINTER}"
_BETWEEN = pl.format("[{} TO {}]", pl.element().struct["gte"], pl.element().struct["lte"])


class Solr(Engine):
    title = "Solr"
    least_version = 9, 9  # for RawTFSimilarityFactory

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # Solr would otherwise expand ${...} inside an id.
        self.query_path = f"/{self.name}/select?expandMacros=false&echoParams=none&indent=false"
        self._version, self._made_core = _ABSENT, False

    def manifest(self) -> Manifest | None:
        found = self._select(f"id:{_POINTER}", rows=1)
        texts = [own.get("alswr_manifest") for own in found["docs"]] if found else []
        return Manifest.from_text(texts[0]) if any(texts) else None

    def version(self) -> str | None:
        about = self.send("GET", "/admin/info/system", may_be_missing=True, may_be_forbidden=True)
        return about and about.get("lucene", {}).get("solr-spec-version")

    def check_ours(self) -> None:
        everything = self._select("*:*")
        if everything is None:
            return
        if self._is_cloud():
            status = f"/admin/collections?action=CLUSTERSTATUS&collection={self.name}"
            collections = self.send("GET", status)["cluster"]["collections"].values()
            if sum(len(own["shards"]) for own in collections) > 1:
                raise InputError(f"{self.connection.shown} must have one shard, and has more")
        if "alswr_build" in self._schema():
            everything = self._select("*:* -alswr_build:* -alswr_serves:*")
        if everything["numFound"]:
            raise self._not_ours()

    def prepare(self, manifest: Manifest) -> None:
        if self._select("*:*") is None:
            self._create()
            self._made_core = True
        if commands := schema_commands(self._schema()):
            path = f"/{self.name}/schema"
            self.send("POST", path, commands, is_done=lambda: not schema_commands(self._schema()))

    def load(self, build: str, documents: pl.DataFrame) -> None:
        key = pl.concat_str(pl.lit(f"{build}-"), "order")
        if "unavailable" in documents.columns:
            documents = documents.with_columns(pl.col("unavailable").list.eval(_BETWEEN))
        batch = documents.select(pl.all().name.prefix("alswr_"), id=key, alswr_build=pl.lit(build))
        # Solr answers the first document that it refuses with an error for the whole batch.
        self._update(batch.write_json().encode())

    def count(self, build: str) -> int:
        # Another run's swap may delete this build, and must then make our own swap fail.
        self._version = self._pointer().get("_version_", _ABSENT)
        self._update({"commit": {}})
        return self._select(f'alswr_build:"{build}"')["numFound"]

    def swap(self, manifest: Manifest) -> None:
        served = {"alswr_serves": manifest.build, "alswr_manifest": manifest.as_text()}
        pointer = {"id": _POINTER, "_version_": self._version, **served}
        earlier = f'alswr_build:[* TO "{manifest.build}"}}'
        ending = {"delete": {"query": earlier}, "commit": {}}

        def has_moved() -> bool:
            return self._pointer().get("alswr_manifest") == manifest.as_text()

        body = {"add": {"doc": pointer}, **ending}
        if self.send("POST", f"/{self.name}/update", body, is_done=has_moved) is None:
            self._update(ending)

    def discard(self, build: str) -> None:
        if "alswr_build" in self._schema():
            self._update({"delete": {"query": f'alswr_build:"{build}"'}, "commit": {}})
        if self._made_core and not self._select("*:*")["numFound"]:
            path = f"/admin/cores?action=UNLOAD&deleteInstanceDir=true&core={self.name}"
            if self._is_cloud():
                path = f"/admin/collections?action=DELETE&name={self.name}"
            self.send("GET", path, is_done=lambda: self._select("*:*") is None)

    def request(self, query: Query) -> dict[str, Any]:
        should = [
            f"alswr_{field}:({_quoted(terms)})^{Decimal(repr(boost)):f}"
            for field, terms, boost in query.votes
        ]
        filters: list[Any] = [_SERVED, *(_any_of(*condition) for condition in query.wanted)]
        filters += [_within(*condition) for condition in query.ranges]
        filters += [f"alswr_text:{_quoted([word])}" for word in query.words]
        must_not: list[Any] = [_any_of(*condition) for condition in query.unwanted]
        if query.window:
            start, stop = map(_time, query.window)
            must_not += [
                f"alswr_available_from:{{{stop} TO *]",
                f"alswr_available_until:[* TO {start}}}",
            ]
            if query.has_gaps:
                must_not.append(_pausing(*query.window))
        if query.circle:
            latitude, longitude, kilometres = query.circle
            centre = {"sfield": "alswr_location", "pt": f"{latitude},{longitude}"}
            filters.append({"geofilt": {**centre, "d": kilometres}})
        return {
            "query": {"bool": {"should": should, **({"must_not": must_not} if must_not else {})}},
            "filter": filters,
            "sort": "score desc, alswr_order asc",
            "limit": query.top,
            "fields": ["score", *(f"{f}:alswr_{f}" for f in ("item", "build", *query.shown))],
        }

    def hits(self, answer: dict[str, Any]) -> list[Hit]:
        if answer["responseHeader"].get("partialResults"):
            raise self._incomplete()
        documents = answer["response"]["docs"]
        return [Hit(own["item"], own["build"], own["score"], own) for own in documents]

    def _select(self, query: str, rows: int = 0) -> Any:
        """None if there is no such core."""
        asked = urlencode({"q": query, "rows": rows, "fl": "alswr_manifest"})
        answer = self.send("GET", f"{self.query_path}&{asked}", may_be_missing=True)
        if answer is not None and "response" not in answer:
            raise InputError(f"{self.connection.shown} did not answer as Solr does")
        return answer and answer["response"]

    def _update(self, body: Any) -> None:
        self.send("POST", f"/{self.name}/update", body)

    def _is_cloud(self) -> bool:
        return self.send("GET", "/admin/info/system")["mode"] == "solrcloud"

    def _pointer(self) -> dict[str, Any]:
        """As last written, even if that is not committed."""
        path = f"/{self.name}/get?id={_POINTER}&fl=_version_,alswr_manifest"
        return self.send("GET", path)["doc"] or {}

    def _schema(self) -> dict[str, Any]:
        """The types, fields and patterns, by name."""
        schema = self.send("GET", f"/{self.name}/schema")["schema"]
        kinds = "fieldTypes", "fields", "dynamicFields"
        return {entry["name"]: entry for kind in kinds for entry in schema[kind]}

    def _create(self) -> None:
        path = f"/admin/cores?action=CREATE&name={self.name}&configSet=_default"
        if self._is_cloud():
            path = f"/admin/collections?action=CREATE&name={self.name}&numShards=1"
        try:
            self.send("GET", path, is_done=lambda: self._select("*:*") is not None)
        except InputError as error:
            if "Could not load configuration" not in str(error):
                raise
            # Solr remembers the failure under the name, and would answer it to every request.
            self.send("GET", f"/admin/cores?action=UNLOAD&core={self.name}")
            raise InputError(
                f"{self.connection.shown} does not exist, and that Solr has no _default config set"
                f" to make it from; on its host, run: solr create -c {self.name}"
            ) from None


def _quoted(terms: list[str]) -> str:
    """Between quotes only a quote and a backslash have a meaning."""
    escaped = SEPARATOR.join(terms).replace("\\", "\\\\").replace('"', '\\"')
    return '"' + escaped.replace(SEPARATOR, '" "') + '"'


def _any_of(field: str, values: list[str]) -> dict[str, Any]:
    listed = {"separator": SEPARATOR, "query": SEPARATOR.join(values)}
    return {"terms": {"f": f"alswr_{field}", **listed}}


def _within(field: str, bounds: dict[str, float | str]) -> str:
    low = f"{{{bounds['gt']}" if "gt" in bounds else f"[{bounds.get('gte', '*')}"
    high = f"{bounds['lt']}}}" if "lt" in bounds else f"{bounds.get('lte', '*')}]"
    return f"alswr_{field}:{low} TO {high}"


def _pausing(start: datetime | None, stop: datetime | None) -> Any:
    """Only the plain range syntax knows NOW, and it can test one moment but not a span."""
    if stop is None:
        return "alswr_unavailable:[NOW TO NOW]"
    span = f"[{_time(start or datetime.now(UTC))} TO {_time(stop)}]"
    return {"field": {"f": "alswr_unavailable", "op": "Contains", "query": span}}


def _time(moment: datetime | None) -> str:
    return "NOW" if moment is None else timestamp(moment)
