"""Plain data, arrays and frames as JSON beside named arrays, with no pickle."""

import datetime
from typing import Any

import numpy as np
import pandas as pd


def pack(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON for `value`: scalars and lists as they are, and anything else as `{kind: content}`."""

    def each(items: Any) -> list[Any]:
        return [pack(item, arrays) for item in items]

    if isinstance(value, np.bool_ | np.number | np.str_):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, datetime.date):
        return {"time" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, pd.DataFrame):
        columns = [pd.Index(column, tupleize_cols=False) for _, column in value.items()]
        return {"frame": each([value.index, columns])}
    if isinstance(value, pd.MultiIndex):
        return {"levels": each(map(value.get_level_values, range(value.nlevels)))}
    if isinstance(value, pd.Index):
        as_text = isinstance(value.dtype, pd.PeriodDtype | pd.IntervalDtype)
        content = value.astype(str) if as_text else value
        dtype = "object" if isinstance(value.dtype, pd.IntervalDtype) else str(value.dtype)
        return {"index": each([content.to_numpy(), dtype, value.name])}
    if not hasattr(value, "__array__"):
        # An id of some other type, such as a UUID, is kept as its text.
        return str(value)
    if (array := np.asarray(value)).dtype == object:
        return {"objects": each(array)}
    arrays[name := f"array{len(arrays)}"] = array
    return {"array": name}


def unpack(packed: Any, arrays: Any) -> Any:
    if isinstance(packed, list):
        return [unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((kind, content),) = packed.items()
    content = unpack(content, arrays)
    match kind:
        case "array":
            return arrays[content]
        case "objects":
            return np.fromiter(content, object, len(content))
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "time":
            return pd.Timestamp(content)
        case "date":
            return datetime.date.fromisoformat(content)
        case "index":
            return pd.Index(content[0], content[1], name=content[2], tupleize_cols=False)
        case "levels":
            return pd.MultiIndex.from_arrays(content)
        case "frame":
            index, columns = content
            return pd.concat([pd.Series(column) for column in columns], axis=1).set_axis(index)
    return {"part": kind, "fields": content}  # as format 1 wrote the parts of a model
