"""OpenSearch. Each build is an index of its own, and the name is an alias of the one served."""

from datetime import datetime
from typing import Any

import polars as pl

from alswr.errors import InputError
from alswr.parallel.partition import spans
from alswr.serving.search.connection import BUSY, Connection, reason
from alswr.serving.search.engine import Engine
from alswr.serving.search.layout import (
    MOST_CHARACTERS,
    SEPARATOR,
    Hit,
    Manifest,
    Query,
    amount_field,
    key_field,
    timestamp,
)

_MOST_TERMS = 65_536
_SPARE_FIELDS = 100
_SETTINGS = {
    "number_of_shards": 1,
    "auto_expand_replicas": "0-1",
    "refresh_interval": -1,
    "similarity": {
        "votes": {"type": "scripted", "script": {"source": "return query.boost * doc.freq;"}}
    },
    "analysis": {
        "filter": {"weight": {"type": "delimited_term_freq", "delimiter": SEPARATOR}},
        "analyzer": {"votes": {"tokenizer": "keyword", "filter": ["weight"]}},
    },
}
_VOTES = {
    "type": "text",
    "analyzer": "votes",
    "search_analyzer": "keyword",
    "similarity": "votes",
    "index_options": "freqs",
    "norms": False,
}
_VALUES = {"type": "keyword", "doc_values": False, "ignore_above": MOST_CHARACTERS}
_FIELDS = {
    "item": {"type": "keyword"},
    "build": {"type": "keyword"},
    "order": {"type": "integer"},
    "popularity": _VOTES,
    "available_from": {"type": "date"},
    "available_until": {"type": "date"},
    "unavailable": {"type": "date_range"},
    "location": {"type": "geo_point"},
    "text": {"type": "text", "norms": False},
}


class OpenSearch(Engine):
    title = "OpenSearch"
    least_version = 2, 10  # for delimited_term_freq

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        if self.name != self.name.lower():
            raise InputError(f"{connection.shown}: OpenSearch takes names in lower case only")
        kept = "timed_out,_shards.failed,hits.hits.sort,hits.hits.fields,hits.hits._source"
        self.query_path = f"/{self.name}/_search?filter_path={kept}"

    def manifest(self) -> Manifest | None:
        found = list(self._indices(self.name).values())
        return Manifest.from_text(found[0]) if len(found) == 1 and found[0] else None

    def version(self) -> str | None:
        # An account may have the rights to its indices and none to the cluster.
        about = self.send("GET", "/", may_be_missing=True, may_be_forbidden=True)
        version = about.get("version") if about else None
        if not isinstance(version, dict):
            return None
        if version.get("distribution") == "opensearch":
            return version["number"]
        if "OpenSearch" in about.get("tagline", ""):
            return None  # it was set to give Elasticsearch's version, for old clients
        raise InputError(
            f"{self.connection.shown} is Elasticsearch {version.get('number')}, which alswr cannot "
            "index in; use Solr or OpenSearch, or write the documents to a file"
        )

    def check_ours(self) -> None:
        if not all(self._is_build(*found) for found in self._indices(self.name).items()):
            raise self._not_ours()

    def prepare(self, manifest: Manifest) -> None:
        fields = _FIELDS | dict.fromkeys(manifest.details.values(), _VALUES)
        keys = [
            key_field(own, loose) for own in manifest.details.values() for loose in (False, True)
        ]
        fields |= dict.fromkeys(keys, _VALUES)
        for name, of in manifest.types.items():
            if of.kind != "text":
                kind = "date" if of.kind == "time" else "double"
                fields[amount_field(manifest.details.get(name, "item"), of)] = {"type": kind}
        for action in manifest.actions.values():
            fields[action.field] = _VOTES
            if action.attributes:
                fields[action.attributes] = _VALUES
        mappings = {"dynamic": "strict", "_meta": {"alswr": manifest.as_text()}}
        settings = {**_SETTINGS, "mapping.total_fields.limit": _SPARE_FIELDS + len(fields)}
        body = {"settings": settings, "mappings": {**mappings, "properties": fields}}
        index = self._index(manifest.build)
        self.send("PUT", f"/{index}", body, is_done=lambda: bool(self._indices(index)))

    def load(self, build: str, documents: pl.DataFrame) -> None:
        source = pl.struct(pl.all(), build=pl.lit(build)).struct.json_encode()
        lines = pl.concat_str(pl.lit('{"index":{"_id":"'), "order", pl.lit('"}}\n'), source)
        body = documents.select(lines.str.join("\n") + "\n").item().encode()
        path = f"/{self._index(build)}/_bulk?filter_path=errors,items.*.status,items.*.error"

        def refused(answer: dict[str, Any]) -> dict[int, Any]:
            results = (entry["index"] for entry in answer["items"] if answer["errors"])
            return {row: result for row, result in enumerate(results) if "error" in result}

        def is_busy(answer: dict[str, Any]) -> bool:
            return any(result["status"] in BUSY for result in refused(answer).values())

        for row, result in refused(self.send("POST", path, body, is_busy=is_busy)).items():
            item = documents["item"][row]
            raise InputError(f"OpenSearch refused item {item}: {reason(result['error'])}")

    def count(self, build: str) -> int:
        # If another run deleted the build, loading made an index of that name without our schema.
        if not any(self._indices(self._index(build)).values()):
            return 0
        self.send("POST", f"/{self._index(build)}/_refresh")
        return self.send("GET", f"/{self._index(build)}/_count")["count"]

    def swap(self, manifest: Manifest) -> None:
        new = self._index(manifest.build)
        # A pattern, so that two runs which end together cannot both keep the alias.
        remove = {"index": self._index("*"), "alias": self.name}
        actions = [{"remove": remove}, {"add": {"index": new, "alias": self.name}}]

        def is_pending(answer: dict[str, Any]) -> bool:
            return not answer["acknowledged"]

        if is_pending(self.send("POST", "/_aliases", {"actions": actions}, is_busy=is_pending)):
            raise InputError(
                f"{self.connection.shown} did not confirm the new index in time, so both are kept"
            )
        for index, text in self._indices(self._index("*")).items():
            if index < new and self._is_build(index, text):
                self.send("DELETE", f"/{index}", may_be_missing=True)

    def discard(self, build: str) -> None:
        self.send("DELETE", f"/{self._index(build)}", may_be_missing=True)

    def request(self, query: Query) -> dict[str, Any]:
        should = [
            {"bool": {"should": [{"term": {field: term}} for term in terms], "boost": boost}}
            for field, terms, boost in query.votes
        ]
        filters: list[Any] = [{"terms": {field: values}} for field, values in query.wanted]
        filters += [{"range": {field: bounds}} for field, bounds in query.ranges]
        filters += [{"match_phrase": {"text": word}} for word in query.words]
        must_not: list[Any] = [
            {"terms": {field: values[start:stop]}}
            for field, values in query.unwanted
            for start, stop in spans(len(values), _MOST_TERMS)
        ]
        if query.window:
            start, stop = map(_time, query.window)
            must_not.append({"range": {"available_from": {"gt": stop}}})
            must_not.append({"range": {"available_until": {"lt": start}}})
            if query.has_gaps:
                during = {"gte": start, "lte": stop, "relation": "contains"}
                must_not.append({"range": {"unavailable": during}})
        if query.circle:
            latitude, longitude, kilometres = query.circle
            centre = {"lat": latitude, "lon": longitude}
            filters.append({"geo_distance": {"distance": f"{kilometres}km", "location": centre}})
        clauses = {"should": should, "filter": filters, "must_not": must_not}
        return {
            "query": {"bool": {**clauses, "minimum_should_match": 1}},
            "sort": ["_score", "order"],
            "size": query.top,
            "track_total_hits": False,
            "docvalue_fields": ["item", "build"],
            **({"_source": query.shown} if query.shown else {"stored_fields": "_none_"}),
        }

    def hits(self, answer: dict[str, Any]) -> list[Hit]:
        if answer["timed_out"] or answer["_shards"]["failed"]:
            raise self._incomplete()
        return [
            Hit(own["item"][0], own["build"][0], hit["sort"][0], hit.get("_source", {}))
            for hit in answer.get("hits", {}).get("hits", ())
            for own in [hit["fields"]]
        ]

    def _index(self, build: str) -> str:
        return f"{self.name}-alswr-{build}"

    def _indices(self, pattern: str) -> dict[str, str | None]:
        """The manifest, if any, of each index that a name, an alias or a pattern stands for."""
        found = self.send("GET", f"/{pattern}/_mapping", may_be_missing=True) or {}
        if not all(isinstance(own, dict) and "mappings" in own for own in found.values()):
            raise InputError(f"{self.connection.shown} did not answer as OpenSearch does")
        return {name: own["mappings"].get("_meta", {}).get("alswr") for name, own in found.items()}

    def _is_build(self, index: str, text: str | None) -> bool:
        """A copy that somebody made has the manifest too, but not the name."""
        return text is not None and index == self._index(Manifest.from_text(text).build)


def _time(moment: datetime | None) -> str:
    return "now" if moment is None else timestamp(moment)
