"""The OpenAPI document, from the types that check requests."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from alswr.serving.http import requests


class Entry(Struct):
    """The item's details follow."""

    item: str
    score: float
    source: Literal["model", "popular"]


class Neighbor(Struct):
    """The neighbour's details follow."""

    id: str
    rank: int
    neighbor: str
    score: float


class Prediction(Struct):
    user: str
    item: str
    prediction: float | None
    known: bool


class Contribution(Struct):
    """The last one has no item, and holds the rest of the score."""

    item: str | None
    contribution: float | None


class Stored(Struct):
    stored: int


class Health(Struct):
    status: Literal["ok"]
    model_saved: str


class Error(Struct):
    error: str


def _table_of(row: Any) -> Any:
    return msgspec.defstruct(f"{row.__name__}Table", [("items", list[row])])


_LIST = _table_of(Entry)
_OPERATIONS = [
    ("get", "/recommend", "A user's best items", requests.ListRequest, _LIST),
    ("post", "/recommend", "The best items for a user or a history", requests.ListRequest, _LIST),
    ("get", "/similar", "An item's neighbours", requests.SimilarRequest, _table_of(Neighbor)),
    ("get", "/predict", "A user's predictions", requests.PredictRequest, _table_of(Prediction)),
    ("get", "/explain", "The causes of a score", requests.ExplainRequest, _table_of(Contribution)),
    ("post", "/events", "Store events, all or none", requests.Events, Stored),
    ("get", "/health", "Whether the server is ready", None, Health),
    ("get", "/metrics", "Counters for Prometheus", None, None),
    ("get", "/openapi.json", "This document", None, dict),
]


def document(*, has_token: bool, has_events: bool) -> dict[str, Any]:
    types = [Error, *(kind for own in _OPERATIONS for kind in own[3:] if kind is not None)]
    found, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, found, strict=True))

    def content(kind: Any) -> dict[str, Any]:
        media = {"application/json": {"schema": schemas[kind]}} if kind else {"text/plain": {}}
        return {"content": media}

    paths: dict[str, Any] = {}
    for method, path, summary, asked, answer in _OPERATIONS:
        if path == "/events" and not has_events:
            continue
        responses = {
            "200": {"description": summary, **content(answer)},
            "4XX": {"description": "The request is refused", **content(Error)},
        }
        own = paths.setdefault(path, {}).setdefault(method, {})
        own |= {"summary": summary, "responses": responses}
        if method == "post":
            own["requestBody"] = {"required": True, **content(asked)}
        elif asked is not None:
            own["parameters"] = list(_parameters(asked, components[asked.__name__]))
        if path == "/events":
            responses["503"] = {"description": "The events cannot be stored", **content(Error)}
        if has_token and path != "/health":
            own["security"] = [{"token": []}]
    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "alswr", "version": "1"},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": token}},
    }


def _parameters(kind: Any, struct: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Of each field's forms, the first that a query can spell."""
    for name, schema in struct["properties"].items():
        forms = {own.get("type"): own for own in schema.get("anyOf", [schema])}
        spelt = ["array"] if name in kind.repeatable else ["string", "integer", "number", "boolean"]
        if form := next((forms[own] for own in spelt if own in forms), None):
            required = name in struct.get("required", ())
            yield {"name": name, "in": "query", "required": required, "schema": form}
