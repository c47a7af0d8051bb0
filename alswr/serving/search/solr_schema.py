"""What alswr adds to Solr's schema. Cores may share one, so every name starts with alswr_."""

from typing import Any

from alswr.serving.search.layout import MOST_CHARACTERS, SEPARATOR

_SEARCHED = {"multiValued": True, "stored": False, "docValues": False}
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
    "alswr_place": {
        "class": "solr.LatLonPointSpatialField",
        "docValues": True,
        "multiValued": True,
    },
    "alswr_keys": {"class": "solr.StrField", **_SEARCHED},
    "alswr_numbers": {"class": "solr.DoublePointField", **_SEARCHED},
    "alswr_times": {"class": "solr.DatePointField", **_SEARCHED},
    "alswr_periods": {"class": "solr.DateRangeField", **_SEARCHED},
    "alswr_note": {"class": "solr.StrField", "docValues": False, "indexed": False},
}
_FIELDS = {
    "alswr_item": "alswr_id",
    "alswr_build": "alswr_id",
    "alswr_order": "alswr_number",
    "alswr_popularity": "alswr_votes",
    "alswr_available_from": "alswr_time",
    "alswr_available_until": "alswr_time",
    "alswr_unavailable": "alswr_periods",
    "alswr_location": "alswr_place",
    "alswr_text": "alswr_words",
    "alswr_serves": "alswr_id",
    "alswr_manifest": "alswr_note",
}
_PATTERNS = {
    "alswr_indicators_*": "alswr_votes",
    "alswr_attributes_*": "alswr_values",
    "alswr_details_*": "alswr_values",
    "alswr_keys_*": "alswr_keys",
    "alswr_loose_*": "alswr_keys",
    "alswr_numbers_*": "alswr_numbers",
    "alswr_times_*": "alswr_times",
}


def schema_commands(schema: dict[str, Any]) -> dict[str, Any]:
    """For the Schema API, what a schema with these entries lacks."""
    commands = {
        "add-field-type": [{"name": n, **own} for n, own in _TYPES.items() if n not in schema],
        "add-field": [{"name": n, "type": t} for n, t in _FIELDS.items() if n not in schema],
        "add-dynamic-field": [
            {"name": n, "type": t} for n, t in _PATTERNS.items() if n not in schema
        ],
    }
    if "alswr_place" in schema and not schema["alswr_place"].get("multiValued"):  # as in format 1
        commands["replace-field-type"] = [{"name": "alswr_place", **_TYPES["alswr_place"]}]
    return {verb: own for verb, own in commands.items() if own}
