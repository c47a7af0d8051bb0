"""What each driver is told, so that a URL and the environment mean what its database's docs say."""

import os
import ssl
from typing import Any

import sqlalchemy as sa

from alswr.errors import InputError

_CONNECT_SECONDS = 10
_SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")


def connection_settings(url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
    """The URL with its driver, and the arguments that go with it. Every connection uses these."""
    if url.drivername == "sqlite":
        # Python's own transactions would leave CREATE and DROP outside.
        return url, {"timeout": 60, "isolation_level": None}
    if url.password is None and "password" not in url.query:
        url = url.set(password=os.environ.get("ALSWR_DB_PASSWORD") or None)
    if url.drivername == "mysql":
        return _mysql(url)
    settings: dict[str, Any] = {"client_encoding": "utf8"}
    if "connect_timeout" not in url.query and "PGCONNECT_TIMEOUT" not in os.environ:
        settings["connect_timeout"] = _CONNECT_SECONDS
    return url.set(drivername="postgresql+psycopg"), settings


def _mysql(url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
    query = {name.lower().replace("-", "_"): v[-1] for name, v in url.normalized_query.items()}
    tls = {n.removeprefix("ssl").lstrip("_"): query.pop(n) for n in list(query) if n[:3] == "ssl"}
    settings = _tls(tls)
    password = os.environ.get("MYSQL_PWD") if url.password is None else url.password
    if password := query.pop("password", password):
        settings["password"] = password.encode()  # PyMySQL would take Latin-1
    return url.set(drivername="mysql+pymysql", query=query), settings


def _tls(given: dict[str, str]) -> dict[str, Any]:
    """SQLAlchemy would lose `ssl_ca` beside `ssl_verify_cert`, and take "false" for true."""

    def switch(name: str) -> bool | None:
        return sa.util.asbool(given.pop(name)) if name in given else None

    authority = given.pop("ca", None), given.pop("capath", None)
    identity = given.pop("cert", None), given.pop("key", None), given.pop("key_password", None)
    cipher = given.pop("cipher", None)
    names = [switch("verify_identity"), switch("check_hostname")]
    implied = {
        "disabled": switch("disabled"),
        "verify_identity": any(names) or (any(authority) and False not in names),
        "verify_ca": switch("verify_cert") or any(authority),
        "required": switch("") or identity[0] or cipher,
        "preferred": True,
    }
    mode = given.pop("mode", None) or next(mode for mode, holds in implied.items() if holds)
    mode = mode.lower().replace("-", "_")
    mode = {"require": "required", "verify_full": "verify_identity"}.get(mode, mode)
    if given:
        raise InputError(f"a MySQL URL has no parameter ssl_{next(iter(given))}")
    if mode not in _SSL_MODES:
        raise InputError(f"ssl_mode is one of {', '.join(_SSL_MODES)}, not {mode}")
    if mode in ("disabled", "preferred"):
        return {"ssl_disabled": mode == "disabled"}
    context = ssl.create_default_context(cafile=authority[0], capath=authority[1])
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which MySQL's own certificates fail
    context.check_hostname = mode == "verify_identity"
    if mode == "required" and not any(authority):
        context.verify_mode = ssl.CERT_NONE
    if identity[0]:
        context.load_cert_chain(identity[0], *identity[1:])
    if cipher:
        context.set_ciphers(cipher)
    return {"ssl": context}
