"""Failures that a real engine cannot be made to show on request."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest

import alswr
from alswr import InputError
from alswr.serving.search import connection
from alswr.serving.search.choice import engine_at
from alswr.serving.search.options import ConnectOptions

BATCH = pl.DataFrame({"item": ["a", "b"], "order": [0, 1]})
LOADED = 200, {"errors": False, "items": []}


def second_refused(status):
    refusal = {"status": status, "error": {"reason": "no room"}}
    return 200, {"errors": True, "items": [{"index": {"status": 201}}, {"index": refusal}]}


@pytest.fixture
def scripted(monkeypatch):
    """An engine whose server gives the answers in a list, in turn. None drops the connection."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if answer := answers.pop(0):
                self.send_response(answer[0])
                self.end_headers()
                self.wfile.write(json.dumps(answer[1]).encode())

    monkeypatch.setattr(connection, "_PAUSES", (0, 0, 0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/items"
            yield engine_at(url, ConnectOptions()), answers
        finally:
            server.shutdown()  # even if set-up failed, or the thread keeps pytest from exiting


def test_a_busy_server_is_tried_again(scripted):
    engine, answers = scripted
    answers += [(503, {}), None, (429, {}), second_refused(429), LOADED]
    engine.load("1", BATCH)
    assert not answers


@pytest.mark.parametrize(
    ("answer", "tries", "message"),
    [
        ((503, {"error": "closed"}), 5, "answered 503: closed"),
        (second_refused(429), 5, "refused item b: no room"),
        (second_refused(400), 1, "refused item b: no room"),
        ((200, "hello"), 1, "did not answer as Solr or OpenSearch does"),
        (None, 1, "cannot reach"),
    ],
)
def test_tries_are_bounded(scripted, answer, tries, message):
    engine, answers = scripted
    answers += [answer] * 9
    with pytest.raises(InputError, match=message):
        engine.load("1", BATCH)
    assert len(answers) == 9 - tries


@pytest.mark.parametrize(
    "path", ["", "/solr", "/solr/", "/a*", "/a,b", "/_all", "/..", "/a?x=1", ":port/a", "/solr/#/a"]
)
def test_a_url_must_name_one_index(path):
    with pytest.raises(InputError, match="is not the URL of an index") as refusal:
        engine_at(f"http://me:secret@127.0.0.1{path}", ConnectOptions())
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("options", [{"top": 10_001}, {"boost": "view"}, {"boost": {"view": -1}}])
def test_bad_options_are_refused_first(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}= must be"):
        alswr.search("not a URL", **options)
