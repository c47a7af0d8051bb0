"""Which engine a URL names."""

from alswr.engines.connection import Connection
from alswr.engines.engine import Engine
from alswr.engines.opensearch import OpenSearch
from alswr.engines.solr import Solr
from alswr.options.searching import ConnectOptions


def engine_at(url: str, options: ConnectOptions) -> Engine:
    """Solr's URLs end in /solr/NAME. Nothing is sent yet."""
    connection = Connection(url, options)
    is_solr = connection.base.partition("://")[2].endswith("/solr")
    return Solr(connection) if is_solr else OpenSearch(connection)
