"""hdfs-native's file systems, with URLs read as Hadoop reads them. This needs the hdfs extra."""

import re
from typing import Any

from hdfs_native.fsspec import HdfsFileSystem

_URL = re.compile(r"(?:(\w+)://([^/]*))?(.*)", re.DOTALL)


class _Hdfs(HdfsFileSystem):
    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """The client's own would end a path at ? or #."""
        return _parts(path)[2].rstrip("/") or "/"

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **_: Any) -> None:
        """The NameNode refuses a second creator, where fsspec would look and then write."""
        with self.open(path, "wb", overwrite=mode != "create") as stream:
            stream.write(value)


class _Viewfs(_Hdfs):
    protocol = "viewfs"


def hdfs_client(url: str) -> tuple[Any, str]:
    """The file system and the path. A name service keeps its letter case."""
    scheme, authority, _ = _parts(url)
    kind = _Viewfs if scheme.lower() == "viewfs" else _Hdfs
    return kind(host=authority or None), kind._strip_protocol(url)


def _parts(url: str) -> tuple[str, ...]:
    return _URL.findall(url)[0]
