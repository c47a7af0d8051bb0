"""Our own server on loopback, under load, while things go wrong. The tests run these too, shorter.

python -m bench.serving.faults [table | schema]...
"""

import http.client
import itertools
import os
import random
import resource
import shutil
import socket
import sqlite3
import struct
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import alswr
from bench.common import print_table, ratings_file, run_parts
from bench.processes import wait_until
from bench.serving.load import request
from bench.serving.process import Server, ask

_numbers = itertools.count()


@contextmanager
def under_load(server, clients=4):
    """Each client posts an event and asks for a list, in turns. Yields what came of that."""
    outcomes, acknowledged, stop = [], [], threading.Event()

    def client():
        connection = server.connect()
        while not stop.is_set():
            event = {"user": f"visitor {next(_numbers)}", "item": 1, "value": 5}
            try:
                outcomes.append(status := ask(connection, "/events", [event])[0])
                if status == 200:
                    acknowledged.append(event["user"])
                outcomes.append(ask(connection, "/recommend?user=1")[0])
            except OSError, http.client.HTTPException:
                outcomes.append("dropped")
                connection.close()
                time.sleep(0.005)
        connection.close()

    threads = [threading.Thread(target=client) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield outcomes, acknowledged
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def lost_of(acknowledged, events):
    with closing(sqlite3.connect(events)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return set(acknowledged) - {
            user for (user,) in connection.execute("SELECT user FROM events")
        }


def kill_under_load(server, workers=()):
    """These workers, or else every process. Gives the events that were acknowledged."""
    with under_load(server) as (_, acknowledged):
        wait_until(lambda: acknowledged)
        time.sleep(random.uniform(0, 0.1))
        for victim in workers or [server]:
            victim.kill()
    return acknowledged


def swap_under_load(server, served, models):
    """Gives the outcomes. Every other model is copied over the file, and not renamed to it."""
    with under_load(server) as (outcomes, _):
        for number, model in enumerate(models):
            before = server.counter("reloads")
            if number % 2:
                shutil.copyfile(model, served)
            else:
                Path(shutil.copyfile(model, f"{served}.new")).replace(served)
            wait_until(lambda before=before: server.counter("reloads") > before)
    return Counter(outcomes)


@contextmanager
def no_room(server, events):
    """The workers' files cannot grow, as on a full disk."""
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    size = max(path.stat().st_size for path in events.parent.glob(f"{events.name}*"))
    for worker in (workers := server.workers()):
        worker.rlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        for worker in workers:
            worker.rlimit(resource.RLIMIT_FSIZE, (hard, hard))


def fill_up(server):
    """Posts events until some are refused. Gives that status, and those that were acknowledged."""
    acknowledged = []
    while True:
        users = [f"visitor {next(_numbers):0900}" for _ in range(500)]
        status, _ = server.ask("/events", [{"user": own, "item": 1, "value": 5} for own in users])
        if status != 200:
            return status, acknowledged
        acknowledged += users


@contextmanager
def stalled_clients(server, count):
    """Some send nothing, some stop in a head or a body, some never read, and some hang up."""
    post, long = request("/recommend", {"user": 1}), request("/recommend?user=1&top=1000")
    with ExitStack() as stack:
        for sent in itertools.islice(itertools.cycle([b"", post[:30], post[:-3], long * 5]), count):
            own, gone = (socket.create_connection(("127.0.0.1", server.port)) for _ in range(2))
            stack.enter_context(own).sendall(sent)
            with gone, suppress(OSError):
                gone.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                gone.sendall(sent)
        yield


@contextmanager
def small_models():
    with tempfile.TemporaryDirectory() as name:
        rows, paths = ratings_file(2000, 1000, 50_000), [Path(name, f"{n}.h5") for n in range(3)]
        alswr.train(rows, output=paths[1], factors=8, reg=0.1, iterations=3)
        alswr.cooccur(rows, output=paths[2])
        shutil.copyfile(paths[1], paths[0])
        yield paths


def outcomes():
    with small_models() as (served, *models):
        events, acknowledged = served.with_name("events.db"), []
        words = served, "--events", events, "--workers", 2
        for _ in range(10):
            with Server(*words) as server:
                for kills in range(1, 10):
                    acknowledged += kill_under_load(server, server.workers())
                    wait_until(lambda n=2 * kills: server.counter("worker_restarts") == n)
                    wait_until(lambda: len(server.workers()) == 2)
                acknowledged += kill_under_load(server)
        lost = len(lost_of(acknowledged, events))
        shown = f"{lost} of {len(acknowledged):,} acknowledged events lost"
        yield "100 kills: 90 of both workers, and 10 of every process", shown
        with Server(*words) as server:
            found = swap_under_load(server, served, models[::-1] * 10)
            total = found.total()
            yield "20 swaps of the model", f"{total - found[200]} of {total:,} requests failed"
            with no_room(server, events):
                status, acknowledged = fill_up(server)
                listed = server.ask("/recommend?user=1")[0]
            after = server.ask("/events", [{"user": 1, "item": 1, "value": 5}])[0]
            lost = len(lost_of(acknowledged, events))
            shown = f"events get {status} and lists {listed}; {lost} lost; then events get {after}"
            yield "No room for events", shown
            with stalled_clients(server, 400), under_load(server) as (found, _):
                time.sleep(2)
            failed = len(found) - found.count(200)
            yield "400 stalled and 400 dropped clients", f"{failed} of {len(found):,} others failed"


def table():
    print_table(["Fault, with two workers", "Outcome"], outcomes())


def schema():
    """Schemathesis makes requests from the OpenAPI document, both valid and invalid."""
    with small_models() as (served, *_):
        items = served.with_name("items.csv")
        items.write_text("item,genres,price,lat,lon,available_from\n1,a|b,2.5,52,13,2020-01-01\n")
        with Server(served, "--items", items, "--events", served.with_name("events.db")) as server:
            program = os.environ.get("ALSWR_SCHEMATHESIS", "schemathesis")
            checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
            words = "run", f"http://127.0.0.1:{server.port}/openapi.json", f"--checks={checks}"
            done = subprocess.run([program, *words, "--max-examples=100"], cwd=served.parent)
            assert done.returncode == 0, server.log


if __name__ == "__main__":
    run_parts(table, schema)
