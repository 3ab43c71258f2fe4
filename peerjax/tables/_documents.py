"""Reads the text formats that say what their columns are: JSON Lines, JSON and ARFF."""

import dataclasses
import json
import re

import numpy as np
import pandas as pd

from peerjax.tables._arrays import from_frame
from peerjax.tables._delimited import read_delimited
from peerjax.tables._text import quote
from peerjax.tables._types import Hints, RawTable, ReadOptions

_REMARK = rb"(?m:^(?:#|//|```).*)"
JSON_START = re.compile(rb'(?:%s|\s)*+(?:\[\s*)?\{\s*"' % _REMARK)
ARFF_START = re.compile(rb"(?:\s*+%.*\n)*+\s*@relation\s", re.IGNORECASE)
_QUOTED = rb"'(?:[^'\\\n]|\\.)*+'|\"(?:[^\"\\\n]|\\.)*+\""
_ATTRIBUTE = re.compile(rb"(?im)^[ \t]*@attribute\s+(%s|[^\s{]+)\s*(\{?)" % _QUOTED)


def read_json(data: bytes) -> RawTable:
    """A record on each line, or one list of records. A nested key becomes `outer.inner`."""
    data = re.sub(_REMARK, b"", data)
    is_list = data.lstrip().startswith(b"[")
    records = {}
    for line, text in enumerate([data] if is_list else data.split(b"\n"), 1):
        try:
            records[line] = json.loads(text) if text.strip() else {}
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"line {line + getattr(error, 'lineno', 1) - 1} is not valid JSON; write one "
                "record on each line, or one list of records."
            ) from None
    unit, records = ("row", dict(enumerate(records[1], 1))) if is_list else ("line", records)
    for place, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(f'{unit} {place} is {quote(record)}, not a record like {{"x": 1}}.')
    lines = [place for place, record in records.items() if record]
    frame = pd.DataFrame([_flat(records[place]) for place in lines], dtype=object)
    raw = from_frame(frame, "JSON" if is_list else "JSON Lines")
    return dataclasses.replace(raw, lines=np.array(lines), unit=unit)


def _flat(record: dict[str, object], prefix: str = "") -> dict[str, object]:
    """Labelling tools wrap a single answer in a list, so such a list stands for its item."""
    flat: dict[str, object] = {}
    for key, value in record.items():
        while isinstance(value, list) and len(value) < 2:
            value = value[0] if value else None
        name = prefix + key
        flat |= _flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def read_arff(data: bytes, options: ReadOptions, hints: Hints) -> RawTable:
    """Weka's format, respelled as CSV on the same lines. Its nominal columns stay text."""
    head, *rest = re.split(rb"(?im)^[ \t]*@data\b.*", data, maxsplit=1)
    if not rest or re.search(rb"(?m)^[ \t]*\{", rest[0]):
        raise ValueError("it has no @data line, or has sparse rows; save it as dense ARFF or CSV.")
    attributes = _ATTRIBUTE.findall(head)
    header = b",".join(name for name, _ in attributes)
    tokens = rb"%s|(?m:^[ \t]*%%.*)|(?<=[,\n]) *\? *(?=[,\n])" % _QUOTED
    text = b"\n" * head.count(b"\n") + re.sub(tokens, _as_csv, header + rest[0])
    nominal = [position for position, (_, kind) in enumerate(attributes) if kind == b"{"]
    raw = read_delimited(text, dataclasses.replace(options, separator=",", header=True), hints)
    return dataclasses.replace(raw, form=["ARFF"], nominal=nominal)


def _as_csv(token: re.Match[bytes]) -> bytes:
    """A quoted value in CSV's quotes, and nothing for a comment or the `?` of a missing value."""
    if token[0][0] not in b"'\"":
        return b""
    value = re.sub(rb"\\(?:[nrt]|(.))", lambda escape: escape[1] or b" ", token[0][1:-1])
    return b'"%s"' % value.replace(b'"', b'""')
