"""Each test runs on SQLite, and on MariaDB and PostgreSQL where .ci/services has started them."""

import os
import re
import shlex
import threading
import uuid
from datetime import UTC, date, datetime

import polars as pl
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal

from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.sql import database
from alswr.io.tables import read_table
from tests.support import ROOT, run_alswr
from tests.support.reading import ALONE, rows_of, save

RESULT = pl.DataFrame({"user": ["a", "A", "é'\\%s"], "rank": [1, 1, 1], "item": [2**53 + 1, 2, 3]})
SERVERS = [pytest.param(name, marks=pytest.mark.server) for name in ("mariadb", "postgresql")]


class Shop:
    """A database of the test's own, and a client that is not alswr's."""

    def __init__(self, kind, url):
        self.kind, self.url = kind, url
        client = url.replace("mysql:", "mysql+pymysql:").replace(
            "postgresql:", "postgresql+psycopg:"
        )
        self.engine = sa.create_engine(client, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    def run(self, *statements):
        with self.engine.connect().execution_options(no_parameters=True) as connection:
            for statement in statements:
                text = statement.replace('"', "`") if self.kind == "mariadb" else statement
                result = connection.exec_driver_sql(text)
            return [tuple(row) for row in result] if result.returns_rows else None

    def tables(self):
        return sorted(sa.inspect(self.engine).get_table_names())


@pytest.fixture(params=["sqlite", *SERVERS])
def shop(request, tmp_path):
    if request.param == "sqlite":
        yield Shop("sqlite", f"sqlite:///{tmp_path}/shop.db")
        return
    url = os.environ.get(f"ALSWR_TEST_{request.param.upper()}")
    if not url:
        pytest.skip(f"no server: start it with .ci/services/{request.param}.sh")
    server, name = Shop(request.param, url), f"test_{os.getpid()}"
    server.run(f"CREATE DATABASE {name}" + " CHARSET utf8mb4" * (server.kind == "mariadb"))
    yield Shop(request.param, f"{url.rpartition('/')[0]}/{name}")
    server.run(f"DROP DATABASE {name}", "DROP USER IF EXISTS app")


@pytest.fixture
def small_ranges(monkeypatch):
    monkeypatch.setattr("alswr.io.sql.reading.RANGE_ROWS", 2)


@pytest.mark.parametrize("key", [None, "PRIMARY KEY (n)", 'PRIMARY KEY ("user", n)', "index"])
def test_tables_with_any_key(shop, small_ranges, key):
    users = ["007", "a'b", "a'b", "a'b", "c\\", "d%s", "e:f"]
    name = 'my "odd" 100% table'
    columns = [
        sa.Column("n", sa.BigInteger, autoincrement=False),
        sa.Column("user", sa.String(20)),
        sa.Column("item", sa.Numeric(12, 0)),
        sa.Column("rating", sa.Numeric(3, 1)),
        sa.Column("created_at", sa.DateTime),
        sa.Column("extra", sa.JSON),
    ]
    keys = {
        None: [],
        "index": [sa.Index("by_n", "n")],
        "PRIMARY KEY (n)": [sa.PrimaryKeyConstraint("n")],
    }
    table = sa.Table(
        name, sa.MetaData(), *columns, *keys.get(key, [sa.PrimaryKeyConstraint("user", "n")])
    )
    table.create(shop.engine)
    numbers = [None if key == "index" else -5, 1, 2, 3, 4, 10**15, 10**15 + 1]
    rows = [
        (n, user, 10 + at, 4.5, datetime(1970, 1, 2), {})
        for at, (n, user) in enumerate(zip(numbers, users, strict=True))
    ]
    with shop.engine.connect() as connection:
        connection.execute(table.insert().values(rows))
    expected = [(user, str(10 + at), 4.5, 86_400_000_000) for at, user in enumerate(users)]
    assert sorted(rows_of(shop.url, table=name)) == expected


def test_queries_and_bad_rows(shop):
    shop.run(
        "CREATE TABLE r (id INT PRIMARY KEY, u VARCHAR(9), i INT, rating REAL)",
        "INSERT INTO r VALUES (1, 'a:b', 1, 2), (2, 'c', 2, NULL)",
    )
    assert rows_of(shop.url, query="SELECT u, i FROM r WHERE u LIKE 'a:%';") == [("a:b", "1")]
    for options, message in [
        ({"table": "r"}, "table r of .*, where id is 2: the value is missing"),
        ({"table": "r; DROP TABLE r"}, "has no table .*; its tables are: r"),
        ({"query": "SELECT nothing_here FROM r"}, "cannot read .*nothing_here"),
        ({"query": "SELECT u, i FROM r WHERE i > 5"}, "is empty"),
        ({"query": "DELETE FROM r"}, "cannot read"),
        ({}, "table= or query="),
    ]:
        with pytest.raises(InputError, match=message) as error:
            rows_of(shop.url, **options)
        assert "test-only" not in str(error.value)
    assert len(shop.run("SELECT * FROM r")) == 2


def test_alswr_replaces_its_own_table(shop):
    name = 'top "10"; 5%'
    table = sa.table(name, *map(sa.column, RESULT.columns))
    for frame in (RESULT.with_columns(user=1), RESULT[:1], RESULT):
        save(shop.url, frame, out_table=name)
    with pytest.raises(InputError, match="the result is empty"):
        save(shop.url, RESULT[:0], out_table=name)
    with shop.engine.connect() as connection:
        assert sorted(connection.execute(sa.select(table))) == sorted(RESULT.rows())
        assert len(connection.execute(sa.select(table).where(table.c.user == "a")).all()) == 1
    assert shop.tables() == [name]


@pytest.mark.parametrize("columns", ["same", "more"])
def test_indexes_and_grants_survive(shop, columns):
    check_replacing(shop, columns)


@pytest.mark.parametrize("shop", SERVERS[:1], indirect=True)
def test_a_table_without_transactions_is_swapped(shop):
    check_replacing(shop, "same", " ENGINE=MyISAM")


def check_replacing(shop, columns, engine=""):
    shop.run(
        f'CREATE TABLE recs ("user" VARCHAR(20), "rank" INT, item BIGINT){engine}',
        "CREATE UNIQUE INDEX by_item ON recs (item)",
        "INSERT INTO recs VALUES ('old', 1, 1)",
    )
    if shop.kind != "sqlite":
        how = "IDENTIFIED BY" if shop.kind == "mariadb" else "PASSWORD"
        shop.run(f"CREATE USER app {how} 'app-only'", "GRANT SELECT ON recs TO app")
    app = Shop(shop.kind, shop.url.replace("alswr:test-only", "app:app-only"))
    result = RESULT.with_columns(title=pl.lit("Up")) if columns == "more" else RESULT
    with pytest.raises(InputError, match="not made by alswr; replace=True"):
        save(shop.url, result, out_table="recs")
    with pytest.raises(InputError, match="cannot write"):
        save(shop.url, result, result, out_table="recs", replace=True)
    assert (app.run("SELECT * FROM recs"), shop.tables()) == ([("old", 1, 1)], ["recs"])
    save(shop.url, result, out_table="recs", replace=True)
    assert sorted(app.run("SELECT * FROM recs")) == sorted(result.rows())
    assert shop.tables() == ["recs"]
    assert [index["name"] for index in sa.inspect(shop.engine).get_indexes("recs")] == ["by_item"]


def test_a_reader_never_sees_a_half_filled_table(shop, monkeypatch):
    monkeypatch.setattr("alswr.io.sql.statements._INSERT_ROWS", 100)
    save(shop.url, RESULT, out_table="recs")
    large = pl.concat([RESULT] * 1000).with_columns(rank=pl.int_range(3000))
    writer = threading.Thread(target=save, args=(shop.url, large), kwargs={"out_table": "recs"})
    counts = {shop.run("SELECT COUNT(*) FROM recs")[0][0]}
    writer.start()
    while writer.is_alive():
        counts.add(shop.run("SELECT COUNT(*) FROM recs")[0][0])
    assert counts | {shop.run("SELECT COUNT(*) FROM recs")[0][0]} == {3, 3000}


def test_the_input_is_never_replaced(shop):
    shop.run(
        "CREATE TABLE r (user_id INT, item_id INT, rating INT)", "INSERT INTO r VALUES (1,2,3)"
    )
    for read in (ReadOptions(table="r"), ReadOptions(query="SELECT * FROM R")):
        with pytest.raises(InputError, match="would overwrite the input"):
            save(shop.url, RESULT, inputs=[shop.url, read], out_table="r", replace=True)
    with pytest.raises(InputError, match="looks like input data"):
        save(shop.url, RESULT, out_table="r", replace=True)
    assert shop.run("SELECT * FROM r") == [(1, 2, 3)]


@pytest.mark.parametrize("shop", SERVERS, indirect=True)
def test_passwords(shop, monkeypatch):
    monkeypatch.setenv("ALSWR_DB_PASSWORD", "test-only")
    save(url := shop.url.replace(":test-only", ""), RESULT, out_table="recs")
    assert len(rows_of(url, table="recs")) == 3
    with pytest.raises(InputError, match=r"cannot read .*alswr:\*\*\*@") as error:
        rows_of(shop.url.replace("test-only", "wrong-one"), table="recs")
    assert "wrong-one" not in str(error.value)


@pytest.mark.parametrize("shop", SERVERS, indirect=True)
def test_the_example_in_the_docs(shop, tmp_path):
    """From a table to a model to a table, by the page's own commands."""
    page = (ROOT / "docs" / "databases.md").read_text()
    tables, query = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)[:2]
    shop.run(*filter(str.strip, tables.split(";")))
    # Even and odd customers like different products. Customer 0 has yet to rate 0 and 1.
    ratings = [(c, p, 5 if c % 2 == p % 2 else 1) for c in range(20) for p in range(10)][2:]
    shop.run(f"INSERT INTO ratings VALUES {', '.join(map(str, ratings))}")
    for ranks, command in re.findall(r"^mpirun -n (\d) alswr (.*)", page, re.MULTILINE):
        words = shlex.split(command.replace("$DB", shop.url.replace(":test-only", "")))
        run_alswr(*words, ranks=int(ranks), cwd=tmp_path, env={"ALSWR_DB_PASSWORD": "test-only"})
    assert [row[0] for row in shop.run(query.replace("`", '"'))] == [0, 1]
    assert len(shop.run("SELECT * FROM ratings")) == len(ratings)


def table_and_query(shop, name):
    """The table as a frame, which must not depend on the way that it is asked for."""
    ways = ReadOptions(table=name), ReadOptions(query=f"SELECT * FROM {name}")
    by_table, by_query = (read_table(ALONE, shop.url, way) for way in ways)
    assert_frame_equal(by_table, by_query)
    return by_table


@pytest.mark.parametrize("shop", SERVERS, indirect=True)
def test_values_keep_their_types(shop, small_ranges):
    is_maria = shop.kind == "mariadb"
    tiny, flag, instant = ("TINYINT(1)", "BIT(1)", "TIMESTAMP(6) NULL")
    moment, odd_day, odd_time = "2024-01-02 08:00:00.000001", "0000-00-00", "0000-00-00 00:00:00"
    if not is_maria:
        tiny, flag, instant = "SMALLINT", "BOOLEAN", "TIMESTAMPTZ"
        moment, odd_day, odd_time = f"{moment}+05", "infinity", "-infinity"
    shop.run(
        f"CREATE TABLE t (id INT PRIMARY KEY, big NUMERIC(20, 0), stars {tiny}, adult {flag}, "
        f"price NUMERIC(6, 2), day DATE, seen {instant}, title VARCHAR(9))",
        *["SET time_zone = '+05:00', sql_mode = ''"] * is_maria,
        f"INSERT INTO t VALUES (1, {10**20 - 1}, 5, TRUE, 4.1, '2024-02-29', '{moment}', 'é,😀'), "
        f"(2, {10**20 - 2}, 2, FALSE, 5, '{odd_day}', '{odd_time}', NULL), "
        "(3, 7, NULL, NULL, NULL, NULL, NULL, 'a\x1fb')",
    )
    assert table_and_query(shop, "t").rows() == [
        (
            1,
            10**20 - 1,
            5,
            True,
            4.1,
            date(2024, 2, 29),
            datetime(2024, 1, 2, 3, 0, 0, 1, UTC),
            "é,😀",
        ),
        (2, 10**20 - 2, 2, False, 5.0, None, None, None),
        (3, 7, None, None, None, None, None, "a\x1fb"),
    ]
    roles = {"user_col": "big", "item_col": "id", "value_col": "none", "time_col": "none"}
    users = [row[0] for row in rows_of(shop.url, table="t", **roles)]
    assert users == [str(10**20 - 1), str(10**20 - 2), "7"]


@pytest.mark.parametrize("kind", ["bytes", "uuid"])
def test_binary_ids_stay_distinct(shop, monkeypatch, kind):
    monkeypatch.setattr("alswr.io.sql.reading.RANGE_ROWS", 300)
    users = [uuid.uuid5(uuid.NAMESPACE_OID, str(n)) for n in range(1000)]
    binary = {"mariadb": "BINARY(16)", "postgresql": "BYTEA", "sqlite": "BLOB"}[shop.kind]
    literal = "'\\x{0.hex}'" if shop.kind == "postgresql" else "x'{0.hex}'"
    column, literal = (binary, literal) if kind == "bytes" else ("UUID", "'{}'")
    shop.run(
        f"CREATE TABLE r (user_id {column} PRIMARY KEY, item_id INT)",
        "INSERT INTO r VALUES " + ", ".join(f"({literal.format(user)}, 1)" for user in users),
        *["CREATE INDEX by_item ON r (item_id)"] * (kind == "bytes"),
    )
    for way in {"table": "r"}, {"query": "SELECT * FROM r"}:
        assert sorted(row[0] for row in rows_of(shop.url, **way)) == sorted(map(str, users))


@pytest.mark.parametrize("shop", SERVERS[:1], indirect=True)
def test_a_column_that_the_server_would_cut_short(shop, monkeypatch):
    monkeypatch.setitem(database._OPENING, ("mysql", False), ["SET group_concat_max_len = 9"])
    shop.run(
        "CREATE TABLE t (id INT PRIMARY KEY, title TEXT, name VARBINARY(9), n BIGINT UNSIGNED)",
        f"INSERT INTO t VALUES (1, 'a rather long title', 'é', {2**64 - 1})",
    )
    assert table_and_query(shop, "t").rows() == [(1, "a rather long title", "é", 2**64 - 1)]


@pytest.mark.parametrize("shop", SERVERS[1:], indirect=True)
def test_arrays_and_numbers_of_any_scale(shop, small_ranges):
    shop.run(
        "CREATE TABLE t (id INT PRIMARY KEY, genres TEXT[], vector REAL[])",
        "INSERT INTO t VALUES (1, NULL, '{}'), (2, '{a,b c}', '{0.5,2}')",
        "CREATE TABLE n (id INT PRIMARY KEY, price NUMERIC)",
        "INSERT INTO n VALUES (1, 1), (2, NULL), (3, 2.5)",
    )
    assert table_and_query(shop, "n").rows() == [(1, 1.0), (2, None), (3, 2.5)]
    assert table_and_query(shop, "t").rows() == [(1, None, []), (2, ["a", "b c"], [0.5, 2.0])]


@pytest.mark.parametrize("shop", SERVERS[1:], indirect=True)
def test_libpqs_settings_hold_for_every_connection(shop, monkeypatch, tmp_path):
    """The server shows a row only to an encrypted connection."""
    encrypted = "(SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())"
    shop.run(
        "CREATE USER app PASSWORD 'app-only'",
        "CREATE SCHEMA other AUTHORIZATION app",
        "CREATE TABLE r (user_id INT PRIMARY KEY, item_id INT)",
        "CREATE TABLE other.r (LIKE r INCLUDING ALL)",
        "INSERT INTO r VALUES (1, 1); INSERT INTO other.r VALUES (2, 2)",
        "GRANT SELECT ON r, other.r TO app; ALTER TABLE other.r ENABLE ROW LEVEL SECURITY",
        f"CREATE POLICY tls ON other.r USING ({encrypted})",
    )
    (passwords := tmp_path / "pgpass").write_text("*:*:*:app:app-only\n")
    passwords.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    monkeypatch.setenv("PGOPTIONS", "-c search_path=other -c DateStyle=German")
    url = shop.url.replace("alswr:test-only", "app")
    for way in {"table": "r"}, {"query": "SELECT * FROM r"}:
        monkeypatch.setenv("PGSSLMODE", "require")
        assert rows_of(url, **way) == [("2", "2")]
        monkeypatch.setenv("PGSSLMODE", "disable")
        with pytest.raises(InputError, match="is empty"):
            rows_of(url, **way)


@pytest.mark.parametrize("shop", SERVERS[:1], indirect=True)
def test_every_mysql_connection_is_encrypted(shop):
    """The server lets this account in only through TLS."""
    save(shop.url, RESULT, out_table="r")
    shop.run("CREATE USER app IDENTIFIED BY 'pä€' REQUIRE SSL", "GRANT SELECT ON r TO app")
    url, authority = shop.url.replace("alswr:test-only", "app:pä€"), shop.run("SELECT @@ssl_cert")
    trusting = f"?ssl_ca={authority[0][0]}&ssl_verify_identity=true"
    for way in {"table": "r"}, {"query": "SELECT * FROM r"}:
        for parameters in "", "?ssl-mode=REQUIRED", "?ssl_disabled=false", trusting:
            assert len(rows_of(url + parameters, **way)) == 3
    for parameters, message in [
        ("?ssl_mode=disabled", "Access denied"),
        ("?ssl_mode=verify_ca", "certificate verify failed"),
        ("?ssl_mode=always", "ssl_mode is one of"),
    ]:
        with pytest.raises(InputError, match=message):
            rows_of(url + parameters, table="r")


@pytest.fixture
def demands_keys(shop):
    if shop.kind == "postgresql":
        shop.run("CREATE PUBLICATION everything FOR ALL TABLES")
        yield
        return
    shop.run("SET GLOBAL innodb_force_primary_key = ON")
    yield
    shop.run("SET GLOBAL innodb_force_primary_key = OFF")


@pytest.mark.parametrize("shop", SERVERS, indirect=True)
@pytest.mark.parametrize("result", [RESULT, pl.concat([RESULT.drop("rank")] * 2)])
def test_servers_that_demand_a_key(shop, demands_keys, result):
    for frame in result[:1], result:
        save(shop.url, frame, out_table="recs")
        assert sorted(shop.run("SELECT * FROM recs")) == sorted(frame.rows())
    assert sorted(read_table(ALONE, shop.url, ReadOptions(table="recs")).rows()) == sorted(
        result.rows()
    )


@pytest.mark.parametrize("shop", SERVERS[1:], indirect=True)
def test_a_published_table_without_a_key(shop):
    shop.run(
        'CREATE TABLE recs ("user" TEXT, rank INT, item BIGINT)',
        "INSERT INTO recs VALUES ('old', 1, 1)",
        "CREATE PUBLICATION lists FOR TABLE recs",
    )
    save(shop.url, RESULT, out_table="recs", replace=True)
    with pytest.raises(InputError, match="in the publication lists"):
        save(shop.url, RESULT.with_columns(title=1), out_table="recs", replace=True)
    assert shop.run("SELECT * FROM recs") == RESULT.rows()


def test_times_are_written_in_utc(shop):
    moment = datetime(2024, 1, 2, 3, 4, 5, 6)
    zoned = pl.Series([moment.replace(tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo")
    save(shop.url, pl.DataFrame({"item": [1], "added": zoned}), out_table="t")
    assert str(shop.run("SELECT added FROM t")[0][0]) == str(moment)
