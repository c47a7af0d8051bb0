"""Says what a file is, when it is neither text nor a format that alswr reads."""

import codecs
import re

from alswr.errors import InputError
from alswr.io.file import File

_UNPACK, _CONVERT = "unpack it first", "save its table as Parquet or CSV"
_KINDS = {
    rb"PAR1": ("a Parquet file", "it is read only as it is, unpacked and as --format parquet"),
    rb"PK\x03\x04": ("a zip archive", _UNPACK),
    rb".{257}ustar": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf|Rar!": ("a 7-Zip or RAR archive", _UNPACK),
    rb"\x04\x22\x4d\x18": ("compressed with LZ4", _UNPACK),
    rb"\xff\x06\x00\x00sNaPpY|\x82SNAPPY": ("compressed with Snappy", _UNPACK),
    rb"\x1f\x8b": ("compressed twice", _UNPACK),
    rb"SQLite format 3": ("an SQLite database", "read it as sqlite:///PATH, with --table"),
    rb"\x89HDF": ("an HDF5 file, such as a model", "a table is needed here"),
    rb"ORC": ("an ORC file", _CONVERT),
    rb"Obj\x01": ("an Avro file", _CONVERT),
    rb"ARROW1|FEA1|\xff\xff\xff\xff": ("an Arrow or Feather file", _CONVERT),
    rb"SEQ[\x04-\x06]": ("a Hadoop SequenceFile", _CONVERT),
    rb".{8}DUCK": ("a DuckDB database", _CONVERT),
    rb"\x93NUMPY": ("a NumPy array", _CONVERT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _CONVERT),
    rb"RD[XA][23]\n|X\n\x00\x00": ("R data", _CONVERT),
    rb"MATLAB": ("a MATLAB file", _CONVERT),
    rb"%PDF": ("a PDF document", "a table is needed here"),
    rb"\x89PNG|\xff\xd8\xff|GIF8": ("an image", "a table is needed here"),
}
_CONTROLS = re.compile(rb"[\x00\x04-\x08\x0e-\x19]")
# A byte-order mark, or Latin letters of two or four bytes each.
_WIDE_TEXT = re.compile(rb"(\0\0)?\xfe\xff|\xff\xfe|\0{0,3}([\t-~]\0{1,3}){4}")


def refuse_binary(file: File, encoding: str) -> None:
    with file.unpacked(1 << 13) as stream:
        start = stream.read(1 << 12)
    if _is_utf8(start) and b"\0" not in start:
        return
    if _WIDE_TEXT.match(start) or codecs.lookup(encoding).name.startswith(("utf-16", "utf-32")):
        return
    kind = next((kind for mark, kind in _KINDS.items() if re.match(mark, start, re.DOTALL)), None)
    if kind is None and file.name.endswith((".snappy", ".lz4", ".lzo", ".br")):
        kind = ("compressed in a way that alswr does not read", _UNPACK)
    if kind is None and len(_CONTROLS.findall(start)) > 3 + len(start) / 50:
        kind = ("binary data, in no format that alswr reads", _CONVERT)
    if kind is not None:
        raise InputError(f"{file.name} is {kind[0]}; {kind[1]}", file=file.name)


def _is_utf8(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeError:
        return False
    return True
