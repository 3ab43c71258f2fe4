"""Fetches a file's bytes, unpacks them, and turns text into UTF-8."""

import bz2
import gzip
import io
import lzma
import math
import re
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from peerjax.tables import limits
from peerjax.tables._text import listing

_PACKINGS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
_UTF8 = ("ascii", "utf_8")
_ENCODINGS = [*_UTF8, "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# charset-normalizer scores a reading's odd characters. Past this, it is another script's bytes.
_MOST_CHAOS = 0.5
_OTHER_FORMATS = re.compile(rb"%PDF-|\s*<(?:\?xml|!doctype|html|table)|\s*\[\s*\[", re.IGNORECASE)
_CHUNK = 2**24


def load(path: str) -> tuple[bytes, str, list[str]]:
    """The unpacked content, its format, and phrases that say how it was packed.

    The format is "text", "workbook", "parquet" or "numpy", and is told from the content alone.
    """
    if path == "-":
        data = _drain(sys.stdin.buffer)
    elif Path(path).is_file():
        data = Path(path).read_bytes()
    else:
        with Path(path).open("rb") as stream:
            data = _drain(stream)
    packing = []
    try:
        for name, (magic, opener) in _PACKINGS.items():
            if re.match(magic, data):
                data = _drain(opener(io.BytesIO(data)))
                packing.append(name)
        if _format(data) == "zip":
            data = _only_member(zipfile.ZipFile(io.BytesIO(data)))
            packing.append("zip")
        kind = _format(data)
    except _DAMAGE as error:
        raise ValueError(f"it is damaged, encrypted or cut short ({error}).") from None
    return data, "text" if kind == "zip" else kind, packing


def _drain(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        limits.check_unpacked(content.tell() + len(chunk))
        content.write(chunk)
    return content.getvalue()


def _format(data: bytes) -> str:
    if data.startswith(b"\x93NUMPY"):
        return "numpy"
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or data[4:5] == b"\x15"):
        return "parquet"
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        return "workbook"
    if not data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "text"
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    limits.check_unpacked(sum(member.file_size for member in members))
    names = {member.filename for member in members}
    if names & {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}:
        return "workbook"
    return "numpy" if names and all(name.endswith(".npy") for name in names) else "zip"


def _only_member(archive: zipfile.ZipFile) -> bytes:
    names = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")
    ]
    if len(names) != 1:
        found = f"{len(names)} files ({listing(names, 3)})" if names else "no files"
        raise ValueError(f"it is a zip archive of {found}; unpack it and name one table.")
    return _drain(archive.open(names[0]))


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8 with lines that end in LF, and its former encoding."""
    if _OTHER_FORMATS.match(data):
        raise ValueError("it holds a PDF file, XML or nested lists, not a table; save it as CSV.")
    name = encoding or _encoding(data)
    try:
        data = data if name == "UTF-8" and not encoding else data.decode(name).encode()
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"it cannot be read with --encoding={name} ({error}).") from None
    data = data.removeprefix("\ufeff".encode()).removesuffix(b"\x1a").replace(b"\0", b"")
    # Python's csv module writes CR CR LF on Windows unless it is told not to, hence CR LF twice.
    for ending in (b"\r\n", b"\r\n", b"\r"):
        data = data.replace(ending, b"\n") if b"\r" in data else data
    return data if data.endswith(b"\n") else data + b"\n", name


def _encoding(data: bytes) -> str:
    """charset-normalizer's choice. Its scores are for prose, so they do not overrule UTF-8."""
    readings = charset_normalizer.from_bytes(
        data, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    best = min(readings, key=lambda one: one.encoding not in _UTF8, default=None)
    if best is None or (best.encoding not in _UTF8 and best.chaos > _MOST_CHAOS):
        raise ValueError(
            "it is binary data, or text in neither UTF-8, UTF-16 nor cp1252; save it as UTF-8, or "
            "pass --encoding, such as cp1251, gbk, shift_jis or euc_kr."
        )
    return "UTF-8" if best.encoding in _UTF8 else best.encoding.replace("utf_", "UTF-")
