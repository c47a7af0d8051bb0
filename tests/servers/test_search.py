"""`index` and `search` against the real engines that .ci/services/search.sh starts."""

import io
import json
import logging
import os
import re
import secrets
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import polars as pl
import pytest

import alswr
from alswr import InputError
from alswr.serving.search import connection, documents
from alswr.serving.search.connection import AUTHORIZATION, LOGIN
from alswr.serving.search.opensearch import OpenSearch
from alswr.serving.search.solr import Solr
from tests.docs.examples import examples, run_command
from tests.docs.stand_ins import write_files
from tests.support import ROOT, real_data, run_alswr
from tests.support.catalogue import AWKWARD, ITEMS, assert_same_lists, details, events
from tests.support.typed_details import CASES, SHOP, shop_model

pytestmark = pytest.mark.server

HISTORY, VIEWS = events(2, 120, users=25), events(3, 90, users=30)


@dataclass
class Server:
    kind: str
    base: str
    tls: dict

    def new_url(self):
        return f"{self.base}/test{secrets.token_hex(4)}"

    def index(self, model, url, **options):
        return alswr.index(model, url, **self.tls, **options)

    def search(self, url, history=None, **options):
        return alswr.search(url, history, **self.tls, **options)

    @property
    def flags(self):
        return [f"--{name.replace('_', '-')}={path}" for name, path in self.tls.items()]

    def client(self):
        context = ssl.create_default_context(cafile=self.tls.get("ca_cert"))
        if self.tls:
            context.load_cert_chain(self.tls["client_cert"])
        return httpx.Client(verify=context, timeout=60, trust_env=False)

    def send(self, method, url, body=None):
        with self.client() as client:
            return client.request(method, url, json=body).raise_for_status().json()

    def has(self, url):
        """Whether there is a core of this name, or an index whose name starts with it."""
        if self.kind == "OPENSEARCH":
            return bool(self.send("GET", f"{url}*"))
        with self.client() as client:
            return client.get(f"{url}/select?q=*:*").status_code != 404

    def stored(self, url):
        """How many items all builds hold, served or not."""
        if self.kind == "OPENSEARCH":
            self.send("POST", f"{url}*/_refresh")
            return self.send("GET", f"{url}*/_count")["count"]
        self.send("POST", f"{url}/update", {"commit": {}})
        return self.send("GET", f"{url}/select?q=*:* -id:alswr")["response"]["numFound"]


@contextmanager
def proxy(server, alter):
    """Another base URL of the server. `alter` gives the answer to pass on, or None to drop it."""
    target = httpx.URL(server.base)

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url, headers = target.join(self.path), {"Content-Type": "application/json"}
            real = client.request(self.command, url, content=body, headers=headers)
            answer = alter(real.request, real.json()) if real.is_success else real.text
            if answer is not None:
                self.send_response(real.status_code)
                self.end_headers()
                self.wfile.write((json.dumps(answer) if real.is_success else answer).encode())

        do_GET = do_POST = do_PUT = do_DELETE = forward

    with server.client() as client, HTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{own.server_port}{target.path.rstrip('/')}"
        finally:
            own.shutdown()


def server_of(kind):
    if not (base := os.environ.get(f"ALSWR_TEST_{kind}")):
        pytest.skip(f"no {kind}: see .ci/services/search.sh")
    keys = os.environ.get("ALSWR_TEST_SOLR_KEYS")
    tls = {"ca_cert": f"{keys}/cert.pem", "client_cert": f"{keys}/client.pem"}
    return Server(kind, base, tls if base.startswith("https") else {})


@pytest.fixture(scope="module", params=["SOLR", "SOLRCLOUD", "OPENSEARCH"])
def server(request):
    return server_of(request.param)


@pytest.fixture(scope="module")
def model():
    also, weight = {"page view": events(1, 1500)}, {"page view": 0.5}
    extra = {"items": details(), "attribute": "genres"}
    return alswr.cooccur(events(0, 1200), primary="buy", also=also, weight=weight, top=8, **extra)


@pytest.fixture(scope="module")
def shop(server, model):
    url = server.new_url()
    assert server.index(model, url, items=details())["documents"] == len(ITEMS)
    return url


@pytest.fixture(scope="module")
def spare(server):
    """For tests that replace what is served."""
    return server.new_url()


def assert_agrees(server, url, model, history, top=10, items=None, **options):
    found = server.search(url, history, top=top, **options)
    expected, everything = (
        model.recommend(history=history, top=length, items=items, **options)
        for length in (top, model.items.total)
    )
    assert_same_lists(found[:, :5], expected, everything)
    return found


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"at": "any", "top": 100},
        {"include_seen": True},
        {"filter": ["genres=Film, Noir", "GENRES=${x}", "score=2"]},
        {"filter": ['genres!=the "best"', "title!=Red River", "item!=*"]},
        {"at": "2020-06-01T23:59:59Z", "top": 100},
        {"at": "2020-06-02", "top": 100},
        {"at": "2020-05-01", "until": "2020-06-01", "top": 100},
        {"until": "2200-01-01", "top": 100},
        {"near": "52,13", "within": 120, "top": 100},
    ],
    ids=str,
)
def test_lists_and_rules_agree_with_recommend(server, shop, model, options):
    also = {"page view": VIEWS}
    found = assert_agrees(server, shop, model, HISTORY, also=also, items=details(), **options)
    assert "model" in found["source"]


def test_typed_rules(server, spare, caplog):
    caplog.set_level(logging.INFO)
    server.index(shop_model(), spare, items=SHOP)
    for rules, right in CASES:
        found = server.search(spare, **{"at": "any", **rules})["item"]
        assert "".join(sorted(found)) == right, rules
    caplog.clear()
    server.search(spare, filter=["genre!=Horor", "price<1e9"])
    assert caplog.text.count("matches no item") == caplog.text.count("Horor matches no item") == 1


def test_each_awkward_id_stays_text(server, shop, model):
    history = {item: [item] for item in AWKWARD} | {"nobody": [], "stranger": ["a␟A", "*:*"]}
    found = assert_agrees(server, shop, model, history, top=100, at="any")
    assert set(found["item"]) == set(ITEMS)
    assert set(found.filter(pl.col("user").is_in(["nobody", "stranger"]))["source"]) == {"popular"}


def test_no_history_gives_the_most_popular(server, shop):
    users = events(0, 1200).unique().group_by("item").len().sort(-pl.col("len").cast(int), "item")
    found = server.search(shop, at="any")
    assert found["item"].to_list() == users["item"][:10].to_list()
    assert found["user"].null_count() == 10


def test_a_dislike_is_seen_but_has_no_vote(server, shop, model):
    history = {"u": {"item1": 1, "item2": -1, "item3": 0}}
    found = assert_agrees(server, shop, model, history, top=100, at="any")
    assert "item2" not in found["item"] and "item3" in found["item"]


@pytest.mark.parametrize(("duplicates", "value"), [(None, 1), ("sum", -2), ("mean", -1)])
def test_repeats_are_merged_as_asked(server, shop, duplicates, value):
    rows = [("u", "item1", 1), ("u", "item2", -3), ("u", "item2", 1)]
    found = server.search(shop, rows, duplicates=duplicates, at="any")
    assert found.equals(server.search(shop, {"u": {"item1": 1, "item2": value}}, at="any"))
    with pytest.raises(InputError, match="user u has item2 twice"):
        server.search(shop, rows, duplicates="error")


def test_the_examples_of_the_docs_run(server, spare, tmp_path, monkeypatch, capsys):
    if server.tls:
        pytest.skip("the examples show no certificates")
    variables = write_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    for name, like in ("buys", "purchases"), ("viewed", "views"), ("films", "movies"):
        variables[like].write_csv(f"{name}.csv")
    for language, code in examples(ROOT / "docs/search.md"):
        code = re.sub(r"http://localhost:[\w/]+", spare, code)
        if language == "python":
            exec(code, variables | {"model": alswr.load("model.h5")})
        else:
            run_command(code, capsys)
    assert "Drama" in capsys.readouterr().out


def test_boosts_multiply_the_weights(server, shop, model, monkeypatch):
    options = {"also": {"page view": VIEWS}, "at": "any"}
    found = server.search(shop, HISTORY, boost=["page view=6", "genres=0"], **options)
    monkeypatch.setattr(model, "weights", {"buy": 1, "page view": 3, "genres": 0})
    expected, everything = (model.recommend(history=HISTORY, top=t, **options) for t in (10, 100))
    assert_same_lists(found[:, :5], expected, everything)


def test_details_are_shown_and_searched(server, shop):
    found = server.search(shop, text="RED shoes", at="any", top=100).sort("item")
    expected = details().filter(title="The Red Shoes").sort("item")
    assert found.select("item", "title", "genres").equals(expected[:, :3])
    assert found["item_score"].cast(int).to_list() == expected["score"].to_list()
    assert server.search(shop, text='red" OR *:* "', at="any").is_empty()
    assert server.search(shop, details=False).width == 5


def test_a_huge_history_stays_under_the_limits(server, shop):
    unknown = [f"old{number}" for number in range(70_000)]
    recent = ["item5", "item6"]
    long = {"history": {"u": ["item7", *unknown, *recent]}, "also": {"page view": {"u": unknown}}}
    found = server.search(shop, **long, top=100, at="any")
    short = server.search(shop, {"u": recent}, top=100, at="any").filter(pl.col("item") != "item7")
    assert found["item"].equals(short["item"])


def test_the_latest_events_vote(server, spare):
    model = alswr.cooccur(events(0, 1200, range(50)), max_history=3)
    server.index(model, spare)
    history = events(4, 200, range(50), users=10).with_columns(time=1.7e9 - pl.int_range(200))
    assert_agrees(server, spare, model, history)
    assert_agrees(server, spare, model, history.drop("time"))


def test_the_shown_request_gives_the_list(server, shop):
    options = {"history": {"u": AWKWARD[:3]}, "top": 70, "filter": "genres!=Drama"}
    ((_, method, url, body),) = server.search(shop, show_query=True, **options).rows()
    assert "test-only" not in url
    answer = server.send(method, server.base + url[url.index("/test") :], json.loads(body))
    if server.kind == "OPENSEARCH":
        items = [hit["fields"]["item"][0] for hit in answer["hits"]["hits"]]
    else:
        items = [document["item"] for document in answer["response"]["docs"]]
    assert items == server.search(shop, **options)["item"].to_list()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "colour=red"}, 'filter="colour": there is no such column'),
        ({"boost": "like=2"}, "boost= has the action 'like'; the index knows buy, page view"),
        ({"also": {"like": HISTORY}}, "the history has the action 'like'"),
        ({"filter": "genres=Drama␟Sci-Fi"}, "U.241F"),
    ],
)
def test_bad_requests_are_refused(server, shop, options, message):
    with pytest.raises(InputError, match=message):
        server.search(shop, **options)


def test_a_failed_run_leaves_the_old_index(server, spare, model, monkeypatch):
    server.index(model, spare)
    before, block = server.search(spare, HISTORY), documents.Documents.block

    def spoilt(self, start, stop):
        last = pl.col("order") == self.manifest.items - 1
        bad = pl.when(last).then(pl.lit("all␟many")).otherwise("popularity")
        return block(self, start, stop).with_columns(popularity=bad)

    monkeypatch.setattr(documents, "_BATCH_BYTES", 4000)
    other = alswr.cooccur(events(9, 900))
    for fault, message in (
        (spoilt, "refused item|answered 400"),
        (lambda *arguments: block(*arguments)[1:], "documents sent, so they are not served"),
    ):
        monkeypatch.setattr(documents.Documents, "block", fault)
        with pytest.raises(InputError, match=message):
            server.index(other, spare)
        assert server.search(spare, HISTORY).equals(before)
        assert server.stored(spare) == len(ITEMS)


def test_a_failed_first_run_leaves_nothing(server, model, monkeypatch):
    block = documents.Documents.block
    monkeypatch.setattr(documents.Documents, "block", lambda *arguments: block(*arguments)[1:])
    with pytest.raises(InputError, match="documents sent"):
        server.index(model, url := server.new_url())
    assert not server.has(url)


def test_lost_answers_do_not_fail_a_run(server, model, monkeypatch):
    monkeypatch.setattr(connection, "_PAUSES", (0, 0, 0, 0))
    name, lost = server.new_url().rpartition("/")[2], []

    def lose_each_change_once(request, answer):
        key = request.url.path, request.content
        if (request.method != "GET" or "CREATE" in str(request.url)) and key not in lost:
            return lost.append(key)
        return answer

    with proxy(server, lose_each_change_once) as base:
        alswr.index(alswr.cooccur(events(9, 900)), f"{base}/{name}")
        alswr.index(model, f"{base}/{name}")
    assert len(lost) >= 6
    assert_agrees(server, f"{server.base}/{name}", model, HISTORY)
    assert server.stored(f"{server.base}/{name}") == len(ITEMS)


def test_the_version_is_checked_first(server, shop, model):
    name = server.new_url().rpartition("/")[2]
    cases = {"is Solr 9.8.1, and alswr needs 9.9": {"lucene": {"solr-spec-version": "9.8.1"}}}
    if server.kind == "OPENSEARCH":
        old = {"version": {"distribution": "opensearch", "number": "2.9.0"}}
        other = {"version": {"number": "8.17.0"}, "tagline": "You Know, for Search"}
        cases = {"is OpenSearch 2.9.0, and alswr needs 2.10": old, "is Elasticsearch 8.17": other}
    for message, claim in cases.items():

        def disguise(request, answer, claim=claim):
            return answer | claim

        with proxy(server, disguise) as base, pytest.raises(InputError, match=message):
            alswr.index(model, f"{base}/{name}")
        assert not server.has(f"{server.base}/{name}")


def test_a_build_deleted_before_loading_is_not_served(model, monkeypatch):
    server, load = server_of("OPENSEARCH"), OpenSearch.load

    def deleted_first(self, build, batch):
        self.discard(build)
        load(self, build, batch)

    monkeypatch.setattr(OpenSearch, "load", deleted_first)
    with pytest.raises(InputError, match="so they are not served"):
        server.index(model, server.new_url())


def test_queries_see_whole_builds_during_swaps(server, spare, monkeypatch):
    monkeypatch.setattr(documents, "_BATCH_BYTES", 4000)
    models = [alswr.cooccur(events(7, 900)), alswr.cooccur(events(8, 900), votes="sum")]
    history, answers = {"u": ITEMS[20:26]}, []
    for model in models:
        server.index(model, spare)
        answers.append(assert_agrees(server, spare, model, history).rows())
    swapping = threading.Thread(target=lambda: [server.index(own, spare) for own in models * 2])
    swapping.start()
    found = set()
    while swapping.is_alive():
        found.add(answers.index(server.search(spare, history).rows()))
    assert found == {0, 1}
    assert server.stored(spare) == len(ITEMS)


def test_an_overtaken_run_does_not_serve_its_deleted_build(server, spare, model, monkeypatch):
    later = alswr.cooccur(events(9, 900))
    kind = OpenSearch if server.kind == "OPENSEARCH" else Solr
    swap = kind.swap

    def overtaken(self, manifest):
        monkeypatch.undo()
        server.index(later, spare)
        swap(self, manifest)

    monkeypatch.setattr(kind, "swap", overtaken)
    with pytest.raises(InputError, match=r"version conflict|no such index"):
        server.index(model, spare)
    assert_agrees(server, spare, later, HISTORY)


def test_an_open_connection_follows_new_columns(server, spare, model):
    server.index(model, spare)
    assert server.search(spare).width == 5
    server.index(model, spare, items=details()[:, :2])
    assert server.search(spare).columns[5:] == ["title"]
    server.index(model, spare, items=details()[:, :3])
    assert len(server.search(spare, filter="genres=Drama")) == 10
    server.index(renamed := alswr.cooccur(events(0, 1200), primary="play"), spare)
    assert_agrees(server, spare, renamed, HISTORY)


def test_anothers_index_is_left_alone(server, model):
    url = server.new_url()
    name = url.rpartition("/")[2]
    if server.kind == "OPENSEARCH":
        server.send("PUT", f"{url}/_doc/1", {"title": "mine"})
    else:
        admin = "cores?configSet=_default" if server.kind == "SOLR" else "collections?numShards=1"
        server.send("GET", f"{server.base}/admin/{admin}&action=CREATE&name={name}")
        server.send("POST", f"{url}/update?commit=true", [{"id": "1"}])
    with pytest.raises(InputError, match="was not made by alswr"):
        server.index(model, url)
    with pytest.raises(InputError, match="not an index that alswr made"):
        server.search(url)
    assert server.stored(url) == 1


def test_only_own_builds_are_deleted(model):
    server = server_of("OPENSEARCH")
    url = server.new_url()
    server.send("PUT", f"{url}-alswr-0/_doc/1", {"title": "mine"})
    server.index(model, url)
    server.index(model, url)
    assert server.stored(url) == len(ITEMS) + 1


def test_credentials_and_certificates(model, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    server = server_of("SOLR")
    server.index(model, url := server.new_url())
    bare = url.replace("admin:test-only@", "")
    for address, options, message in (
        (bare, server.tls, "refused the credentials"),
        (url.replace("test-only", "wrong-word"), server.tls, r"admin:\*\*\*@.* refused"),
        (url, {"client_cert": server.tls["client_cert"]}, "ca_cert="),
        (url, {"ca_cert": server.tls["ca_cert"]}, "cannot reach"),
        (url.replace("127.0.0.1", "localhost"), server.tls, "Hostname mismatch"),
    ):
        with pytest.raises(InputError, match=message):
            alswr.search(address, **options)
    monkeypatch.setenv(AUTHORIZATION, "Basic cmVhZGVyOnRlc3Qtb25seQ==")
    assert len(server.search(bare)) == 10
    monkeypatch.setenv(LOGIN, "reader:test-only")
    assert len(server.search(bare, {"u": ["A"]})) == 10
    with pytest.raises(InputError, match="rights"):
        server.index(model, bare)
    assert "test-only" not in caplog.text


def test_opensearch_certificates_are_checked(model):
    server = server_of("OPENSEARCH")
    for given, message in (("client_cert", "name the authority"), ("ca_cert", "cannot reach")):
        with pytest.raises(InputError, match=message):
            alswr.index(model, server.new_url(), **{given: server.tls[given]})


def test_the_commands_on_three_ranks(server, spare, model, tmp_path):
    model.save(tmp_path / "model.h5")
    details().write_parquet(tmp_path / "items.parquet")
    log = [HISTORY.with_columns(kind=pl.lit("buy")), VIEWS.with_columns(kind=pl.lit("page view"))]
    pl.concat(log).write_csv(tmp_path / "log.csv")
    words = "index", "model.h5", "--to", spare, "--items", "items.parquet", "--json"
    done = run_alswr(*words, *server.flags, ranks=3, cwd=tmp_path)
    assert json.loads(done.stdout)["documents"] == len(ITEMS)
    assert "test-only" not in done.stderr
    assert re.search(r"(Solr|OpenSearch) \d+\.\d+\S* serves", done.stderr)

    words = "search", spare, "--history", "log.csv", "--action-col", "kind", *server.flags
    done = run_alswr(*words, "--no-details", "--out-format", "jsonl", ranks=3, cwd=tmp_path)
    options = {"history": HISTORY, "also": {"page view": VIEWS}, "items": details()}
    expected, everything = (model.recommend(top=top, **options) for top in (10, 100))
    found = pl.read_ndjson(io.StringIO(done.stdout), schema=expected[:, :5].schema)
    assert_same_lists(found, expected, everything)
    lines = run_alswr(*words, "--show-query", cwd=tmp_path).stdout.splitlines()
    assert [json.loads(line)["user"] for line in lines] == found["user"].unique().sort().to_list()


def test_an_als_model_serves_its_nearest_items(server, spare):
    model = alswr.train(events(0, 1200), implicit=True, factors=8, reg=1, alpha=5, iterations=5)
    server.index(model, spare)
    nearest = model.similar(top=3, id="item9")["neighbor"]
    assert server.search(spare, {"u": ["item9"]}, top=3)["item"].to_list() == nearest.to_list()


@pytest.mark.parametrize("kind", ["SOLRCLOUD", "OPENSEARCH"])
def test_recall_on_gowalla(kind):
    server = server_of(kind)
    train, test = (real_data(f"gowalla/{name}.tsv.gz") for name in ("train", "test"))
    model = alswr.cooccur(train)
    server.index(model, url := server.new_url())
    history, held = (
        pl.read_csv(path, separator="\t", has_header=False, new_columns=["user", "item"]).filter(
            pl.col("user") % 60 == 0
        )
        for path in (train, test)
    )

    def recall(lists):
        hits = held.join(lists, ["user", "item"], "left")
        return hits.group_by("user").agg(pl.col("rank").is_not_null().mean())["rank"].mean()

    in_process = recall(model.recommend(users=history["user"].unique(), top=20))
    assert in_process > 0.14
    assert recall(server.search(url, history, top=20)) == pytest.approx(in_process, rel=0.02)
