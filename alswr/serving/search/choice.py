"""Which engine a URL names."""

from alswr.serving.search.connection import Connection
from alswr.serving.search.engine import Engine
from alswr.serving.search.opensearch import OpenSearch
from alswr.serving.search.options import ConnectOptions
from alswr.serving.search.solr import Solr


def engine_at(url: str, options: ConnectOptions) -> Engine:
    """Solr's URLs end in /solr/NAME. Nothing is sent yet."""
    connection = Connection(url, options)
    is_solr = connection.base.partition("://")[2].endswith("/solr")
    return Solr(connection) if is_solr else OpenSearch(connection)
