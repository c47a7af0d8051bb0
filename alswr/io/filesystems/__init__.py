"""One interface to local files and to those behind a URL, so that callers need not ask which."""

from alswr.inputs import Place
from alswr.io.filesystems.base import FileSystem
from alswr.io.filesystems.local import LocalFileSystem
from alswr.io.filesystems.remote import OBJECT_STORES, ObjectStore, RemoteFileSystem
from alswr.io.places import is_remote, scheme


def file_system(place: Place) -> FileSystem:
    """The kind of file system that holds a place. Nothing is imported or contacted yet."""
    if not is_remote(place):
        return LocalFileSystem()
    return ObjectStore() if scheme(place) in OBJECT_STORES else RemoteFileSystem()
