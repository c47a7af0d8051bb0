"""`alswr serve` as its clients meet it. Every server is the test's own, on loopback."""

import shutil
import signal
import sqlite3
from contextlib import closing
from urllib.parse import quote

import polars as pl
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import alswr
from alswr.serving.http.access import address_of
from alswr.serving.http.options import ServeOptions
from bench.processes import wait_until
from bench.serving import faults
from bench.serving.process import Server
from tests.models.kinds import FITS, TRAIN

TEXT = '<b>"x"\\\n\'); DROP TABLE events;-- %s 日本'
DETAILS = pl.DataFrame({"item": range(25), "title": TEXT, "kind": ["a", "b", None, "a|b", "c"] * 5})


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for name in ("als explicit", "cooccurrence"):
        FITS[name](TRAIN).save(folder / f"{name}.h5")
    shutil.copy(folder / "als explicit.h5", folder / "model.h5")
    DETAILS.write_csv(folder / "items.csv")
    return folder


@pytest.fixture(scope="module")
def server(files):
    words = "--items", files / "items.csv", "--events", files / "events.db", "--workers", 2
    with Server(files / "model.h5", *words) as own:
        yield own
        assert "Traceback" not in own.log and "failed" not in own.log, own.log


def as_served(frame, *ids):
    rows = frame.cast(dict.fromkeys(ids, pl.String)).to_dicts()
    return [
        {k: pytest.approx(v) if type(v) is float else v for k, v in own.items()} for own in rows
    ]


def test_answers_are_those_of_the_commands(server, files):
    model, items = alswr.load(files / "model.h5"), files / "items.csv"
    right = model.recommend(user=2, top=4, items=items, filter=["kind=a", "kind=c"], deny=[5])
    found = server.items("/recommend?user=2&top=4&filter=kind%3Da&filter=kind=c&deny=5")
    assert found == as_served(right.drop("user", "rank"), "item")
    assert found[0]["title"] == TEXT
    right = model.recommend(history={3: 5.0}, items=items).drop("user", "rank")
    assert server.items("/recommend", {"history": {"3": 5}}) == as_served(right, "item")
    right = model.similar(id=3, items=items, max_per="kind=1")
    assert server.items("/similar?item=3&max_per=kind=1") == as_served(right, "id", "neighbor")
    right = model.predict([("2", "3"), ("2", "x")])
    assert server.items("/predict?user=2&item=3&item=x") == as_served(right)
    right = model.explain(2, 3, items=items)
    assert server.items("/explain?user=2&item=3") == as_served(right, "item")


def test_an_event_counts_at_once_in_every_worker(server):
    target = f"/recommend?user={quote(TEXT)}"
    first = server.items(target)[0]
    assert first["source"] == "popular"
    event = {"user": TEXT, "item": first["item"], "value": 5, "time": "2026-05-01T20:00Z"}
    assert server.ask("/events", [event]) == (200, {"stored": 1})
    right = server.items("/recommend", {"history": {first["item"]: 5}})
    for other in server.workers():
        other.suspend()
        try:
            assert server.items(target) == right
        finally:
            other.resume()
    assert "DROP" not in server.log


@pytest.mark.parametrize(
    ("status", "target", "body", "message"),
    [
        (400, "/recommend", None, "give a user"),
        (400, "/recommend?user=1&user=2", None, "twice"),
        (400, "/recommend?user=%ff", None, "utf-8"),
        (400, "/recommend?user=1&top=1001", None, "<= 1000"),
        (400, "/recommend?user=1&filter=colour=red", None, "no such column"),
        (400, "/recommend?user=1&at=0001-01-01T00:00%2B10:00", None, "must be a time"),
        (400, "/recommend?user=1&items=items.csv", None, "unknown field"),
        (400, "/recommend", {"history": "ratings.csv"}, "got `str`"),
        (400, "/recommend", {"user": 1, "deny": "items.csv"}, "got `str`"),
        (400, "/recommend", {"history": [1] * 10_001}, "<= 10000"),
        (400, "/recommend", {"history": [1]}, "needs ratings"),
        (400, "/recommend", {"also": {"view": [1]}}, "the model knows primary"),
        (400, "/recommend", "{", "truncated"),
        (400, "/similar?item=x", None, "not in the source"),
        (
            400,
            "/events",
            [{"user": "kept", "item": 1, "value": 1}, {"user": 1, "item": 1}],
            "event 1",
        ),
        (400, "/events", [{"user": " ", "item": 1, "value": 1}], "empty"),
        (400, "/events", [{"user": 1, "item": 1, "value": 1, "action": "x"}], "unknown"),
        (400, "/events", [{"user": 1, "item": 1, "value": 1, "time": 1.7e12}], "time"),
        (404, "/model.h5", None, "no such route"),
        (405, "/events", None, "POST"),
        (413, "/events", b" " * 2**21, "at most"),
        (413, "/events", iter([b" " * 2**19] * 3), "at most"),
    ],
    ids=lambda value: str(value)[:30].partition(" at ")[0],
)
def test_a_bad_request_is_refused(server, status, target, body, message):
    before = server.counter("events")
    found, answer = server.ask(target, body)
    assert found == status and message in answer["error"]
    assert server.counter("events") == before


def test_a_bad_request_spoils_no_other_of_its_batch(server):
    targets = ["/recommend?user=1", "/recommend?user=1&filter=colour=red"] * 6
    connections = [server.connect() for _ in targets]
    for worker in (workers := server.workers()):
        worker.suspend()
    for connection, target in zip(connections, targets, strict=True):
        connection.request("GET", target)
    for worker in workers:
        worker.resume()
    assert [own.getresponse().status for own in connections] == [200, 400] * 6


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (403, {"Origin": "https://shop.example"}),
        (403, {"Origin": "null"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Sec-Fetch-Site": "cross-site"}),
        (403, {"Host": "shop.example", "Origin": "http://shop.example"}),
        (415, {"Content-Type": "text/plain"}),
        (200, {"Host": "[::1]:80", "Origin": "http://[::1]:80"}),
    ],
)
def test_a_page_of_another_origin_gets_nothing(server, status, headers):
    assert server.ask("/events", [], headers)[0] == status
    assert server.ask("/recommend", {"user": 1}, headers)[0] == status


def test_the_document_and_the_metrics_cover_all_routes_and_workers(server):
    def count():
        families = text_string_to_metric_families(server.ask("/metrics")[1])
        wanted = "alswr_request_seconds_count", {"route": "/health"}
        return next(own.value for family in families for own in family.samples if own[:2] == wanted)

    before = count()
    assert [server.ask("/health")[0] for _ in range(9)] == [200] * 9
    assert count() == before + 9
    paths = server.ask("/openapi.json")[1]["paths"]
    assert sorted(paths) == sorted(server.ask("/")[1]["error"].partition("are ")[2].split(", "))
    assert {"user", "filter", "max_per"} < {
        p["name"] for p in paths["/recommend"]["get"]["parameters"]
    }


def test_stalled_clients_hold_up_nobody(server):
    with faults.stalled_clients(server, 40):
        assert server.items("/recommend?user=1")
    status, answer = server.ask("/health", headers={"Long": "x" * 2**21})
    assert status == 431 and "64 KiB" in answer["error"]


def test_without_room_events_are_refused_and_lists_go_on(server, files):
    with faults.no_room(server, files / "events.db"):
        status, acknowledged = faults.fill_up(server)
        assert status == 503 and server.items("/recommend?user=1")
    assert not faults.lost_of(acknowledged, files / "events.db")
    assert server.ask("/events", [{"user": "late", "item": 1, "value": 1}])[0] == 200


def test_new_files_are_taken_up_and_damaged_ones_refused(server, files):
    def changes(counter, name, content):
        before = server.counter(counter)
        (files / "next").write_bytes(content)
        (files / "next").replace(files / name)
        wait_until(lambda: server.counter(counter) > before)
        return server.items("/recommend?user=2")

    first, model = server.items("/recommend?user=2"), files / "model.h5"
    assert changes("refused_reloads", "model.h5", model.read_bytes()[:-900]) == first
    assert "model.h5 is not an alswr model, or is damaged" in server.log
    titled = changes("reloads", "items.csv", DETAILS.with_columns(title=1).write_csv().encode())
    assert titled == [own | {"title": "1"} for own in first]
    assert changes("refused_reloads", "items.csv", b"item,title\nx,y\n") == titled
    models = [files / "cooccurrence.h5", files / "als explicit.h5"]
    assert faults.swap_under_load(server, model, models[:1]).keys() == {200}
    right = alswr.recommend(models[0], user=2)["item"].cast(pl.String).to_list()
    assert [own["item"] for own in server.items("/recommend?user=2")] == right
    shutil.copy(models[1], model)
    assert changes("reloads", "items.csv", DETAILS.write_csv().encode()) == first


def test_a_worker_that_dies_is_replaced(server):
    wait_until(lambda: len(server.workers()) == 2)
    for worker in server.workers():
        worker.kill()
    assert server.items("/recommend?user=1")
    wait_until(lambda: server.counter("worker_restarts") == 2)


def test_events_outlive_a_kill_and_a_token_guards_them(files, tmp_path):
    events = tmp_path / "events.db"
    words = files / "als explicit.h5", "--events", events
    with Server(*words) as first:
        acknowledged = faults.kill_under_load(first)
    assert not faults.lost_of(acknowledged, events)
    (tmp_path / "token").write_text("s3cret-word\n")
    with Server(*words, "--token-file", tmp_path / "token") as own:
        target = f"/recommend?user={quote(acknowledged[-1])}"
        for wrong in ("", "Bearer s3cret", "Basic s3cret-word"):
            assert own.ask(target, headers={"Authorization": wrong})[0] == 401
        assert [own.ask(path)[0] for path in ("/health", "/metrics")] == [200, 401]
        headers = {"Authorization": "Bearer s3cret-word", "Host": "shop.example"}
        assert own.ask(target, headers=headers)[1]["items"][0]["source"] == "model"
        processes = own.processes()
        assert not any("s3cret" in text for p in processes for text in [own.log, *p.cmdline()])
        own.process.send_signal(signal.SIGKILL)  # the others must follow
        wait_until(lambda: not any(map(is_running, processes)))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_only_loopback_needs_no_token(host):
    """`address_of` binds nothing."""
    with pytest.raises(alswr.InputError, match="needs a token"):
        address_of(ServeOptions(host=host), has_token=False)
    assert address_of(ServeOptions(host=host), has_token=True)[1][:2] == (host, 8000)
    assert address_of(ServeOptions(host="localhost"), has_token=False)[1][0] == "127.0.0.1"


def test_what_cannot_start_says_why(server, files, tmp_path):
    model = FITS["als explicit"](TRAIN)
    with pytest.raises(alswr.InputError, match="cannot listen"):
        alswr.serve(model, port=server.port)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE events (name)")
    with pytest.raises(alswr.InputError, match="has no column user"):
        alswr.serve(model, items=DETAILS, events=tmp_path / "other.db", port=0)
