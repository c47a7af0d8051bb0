"""Solr, alone or as SolrCloud.

A lone Solr cannot be sent the configuration of a new core, so builds share one core. One more
document, the pointer, names the build that is served, and every query joins on it. Cores may
share a schema, so all that is added to it has names that start with alswr_.
"""

from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

import polars as pl

from alswr.errors import InputError
from alswr.serving.search.connection import Connection
from alswr.serving.search.engine import Engine
from alswr.serving.search.layout import MOST_CHARACTERS, SEPARATOR, Hit, Manifest, Query, timestamp

_POINTER = "alswr"
_ABSENT = -1  # as a version: the document must not exist
_SERVED = f"{{!join from=alswr_serves to=alswr_build}}id:{_POINTER}"
_WHOLE = {"tokenizer": {"name": "keyword"}}
_TEXT = {"class": "solr.TextField", "omitNorms": True, "multiValued": True}
_TYPES: dict[str, dict[str, Any]] = {
    "alswr_votes": {
        **_TEXT,
        "omitPositions": True,
        "similarity": {"class": "solr.RawTFSimilarityFactory"},
        "indexAnalyzer": {
            **_WHOLE,
            "filters": [{"name": "delimitedTermFrequency", "delimiter": SEPARATOR}],
        },
        "queryAnalyzer": _WHOLE,
    },
    "alswr_values": {
        **_TEXT,
        "analyzer": {**_WHOLE, "filters": [{"name": "length", "min": 0, "max": MOST_CHARACTERS}]},
    },
    "alswr_words": {
        **_TEXT,
        "stored": False,
        "analyzer": {"tokenizer": {"name": "standard"}, "filters": [{"name": "lowercase"}]},
    },
    # Unstored values are read from doc values, which spares unpacking a hit's indicators.
    "alswr_id": {"class": "solr.StrField", "docValues": True, "stored": False},
    "alswr_number": {"class": "solr.IntPointField", "docValues": True, "stored": False},
    "alswr_time": {"class": "solr.DatePointField", "docValues": True},
    "alswr_place": {"class": "solr.LatLonPointSpatialField", "docValues": True},
    "alswr_note": {"class": "solr.StrField", "docValues": False, "indexed": False},
}
_FIELDS = {
    "alswr_item": "alswr_id",
    "alswr_build": "alswr_id",
    "alswr_order": "alswr_number",
    "alswr_popularity": "alswr_votes",
    "alswr_available_from": "alswr_time",
    "alswr_available_until": "alswr_time",
    "alswr_location": "alswr_place",
    "alswr_text": "alswr_words",
    "alswr_serves": "alswr_id",
    "alswr_manifest": "alswr_note",
}
_PATTERNS = {
    "alswr_indicators_*": "alswr_votes",
    "alswr_attributes_*": "alswr_values",
    "alswr_details_*": "alswr_values",
}


class Solr(Engine):
    title = "Solr"

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # Solr would otherwise expand ${...} inside an id.
        self.query_path = f"/{self.name}/select?expandMacros=false&echoParams=none&indent=false"
        self._version = _ABSENT

    def manifest(self) -> Manifest | None:
        found = self._select(f"id:{_POINTER}", rows=1)
        texts = [own.get("alswr_manifest") for own in found["docs"]] if found else []
        return Manifest.from_text(texts[0]) if any(texts) else None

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
        schema = self._schema()
        commands = {
            "add-field-type": [{"name": n, **own} for n, own in _TYPES.items() if n not in schema],
            "add-field": [{"name": n, "type": t} for n, t in _FIELDS.items() if n not in schema],
            "add-dynamic-field": [
                {"name": n, "type": t} for n, t in _PATTERNS.items() if n not in schema
            ],
        }
        if commands := {verb: own for verb, own in commands.items() if own}:
            self.send("POST", f"/{self.name}/schema", commands)

    def load(self, build: str, documents: pl.DataFrame) -> None:
        key = pl.concat_str(pl.lit(f"{build}-"), "order")
        batch = documents.select(pl.all().name.prefix("alswr_"), id=key, alswr_build=pl.lit(build))
        # Solr answers the first document that it refuses with an error for the whole batch.
        self._update(batch.write_json().encode())

    def count(self, build: str) -> int:
        # Another run's swap may delete this build, and must then make our own swap fail.
        pointer = self.send("GET", f"/{self.name}/get?id={_POINTER}&fl=_version_")["doc"]
        self._version = pointer["_version_"] if pointer else _ABSENT
        self._update({"commit": {}})
        return self._select(f'alswr_build:"{build}"')["numFound"]

    def swap(self, manifest: Manifest) -> None:
        served = {"alswr_serves": manifest.build, "alswr_manifest": manifest.as_text()}
        pointer = {"id": _POINTER, "_version_": self._version, **served}
        earlier = f'alswr_build:[* TO "{manifest.build}"}}'
        self._update({"add": {"doc": pointer}, "delete": {"query": earlier}, "commit": {}})

    def discard(self, build: str) -> None:
        self._update({"delete": {"query": f'alswr_build:"{build}"'}, "commit": {}})

    def request(self, query: Query) -> dict[str, Any]:
        should = [
            f"alswr_{field}:({_quoted(terms)})^{Decimal(repr(boost)):f}"
            for field, terms, boost in query.votes
        ]
        filters: list[Any] = [_SERVED, *(_any_of(*condition) for condition in query.wanted)]
        filters += [f"alswr_text:{_quoted([word])}" for word in query.words]
        must_not: list[Any] = [_any_of(*condition) for condition in query.unwanted]
        if query.window:
            start, stop = map(_time, query.window)
            must_not += [
                f"alswr_available_from:{{{stop} TO *]",
                f"alswr_available_until:[* TO {start}}}",
            ]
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

    def _schema(self) -> set[str]:
        """The names of the types, fields and patterns."""
        schema = self.send("GET", f"/{self.name}/schema")["schema"]
        kinds = "fieldTypes", "fields", "dynamicFields"
        return {entry["name"] for kind in kinds for entry in schema[kind]}

    def _create(self) -> None:
        if self._is_cloud():
            self.send("GET", f"/admin/collections?action=CREATE&name={self.name}&numShards=1")
            return
        try:
            self.send("GET", f"/admin/cores?action=CREATE&name={self.name}&configSet=_default")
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


def _time(moment: datetime | None) -> str:
    return "NOW" if moment is None else timestamp(moment)
