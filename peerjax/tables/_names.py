"""Names the columns of a table, and finds one by what a user typed."""

import difflib
import re
from collections.abc import Sequence

from peerjax.tables._text import fold, listing, quote, tidy

_ID_WORDS = {"id", "uuid", "guid", "identifier", "rowid"}
_ID_NAMES = {"index", "key", "#", "no", "nr", "row", "idx", "row names", "unnamed 0"}


def column_names(header: Sequence[str] | None, width: int) -> tuple[list[str], list[str]]:
    """Distinct names, and a note if any was repeated. A nameless column is `columnN`."""
    given = [tidy(cell) for cell in header or ()][:width]
    given += [""] * (width - len(given))
    names: dict[str, None] = {}
    taken, copies = set(given), dict[str, int]()
    for position, name in enumerate(given, 1):
        if not name or name in names:
            stem = name or f"column{position}"
            name = stem
            while name in taken:
                copies[stem] = copies.get(stem, 1) + 1
                name = f"{stem}.{copies[stem]}"
            taken.add(name)
        names[name] = None
    renamed = [new for old, new in zip(given, names, strict=True) if old and old != new]
    notes = [f"Columns that repeat a name were renamed: {listing(renamed)}."] if renamed else []
    return list(names), notes


def looks_like_id(name: str) -> bool:
    """Whether the name alone says that the column identifies rows: `id`, `PatientID`, `row_id`."""
    words = re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return " ".join(words) in _ID_NAMES or bool(_ID_WORDS.intersection(words))


def loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", fold(name))


def match_columns(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The column for each wanted name that has one, whatever its spaces and letter case."""
    present = set(names)
    found = {name: name for name in wanted if name in present}
    for key in (fold, loose):
        if len(found) == len(set(wanted)):
            break
        free: dict[str, list[str]] = {}
        for name in present.difference(found.values()):
            free.setdefault(key(name), []).append(name)
        for name in wanted:
            if name not in found and len(free.get(key(name), ())) == 1:
                found[name] = free.pop(key(name))[0]
    return found


def columns_from(prefix: str, names: Sequence[str]) -> list[str]:
    """The columns that start with `prefix` as it is typed, or else in any letter case."""
    exact = [name for name in names if name.startswith(prefix)]
    return exact or [name for name in names if name.casefold().startswith(prefix.casefold())]


def locate(wanted: str, names: Sequence[str]) -> str | None:
    """The column with this name, or else at this position: 1, 2, ..., `first` or `last`."""
    if found := match_columns([wanted], names):
        return found[wanted]
    position = {"first": "1", "last": "-1"}.get(wanted, wanted)
    if re.fullmatch(r"-?[0-9]{1,6}", position) and 0 < abs(int(position)) <= len(names):
        return names[int(position) - (int(position) > 0)]
    return None


def find_column(wanted: str, names: Sequence[str], has_header: bool = True) -> str:
    """As `locate`, but an unknown name is an error that offers the nearest ones."""
    if (name := locate(wanted, names)) is not None:
        return name
    if not has_header:
        raise ValueError(
            f"there is no column {quote(wanted)}, as no header was found; give a position from 1 "
            f"to {len(names)} or `last`, or pass --header if the first row holds names."
        )
    folded = {name: fold(name) for name in names}
    close = difflib.get_close_matches(fold(wanted), set(folded.values()), n=3)
    near = [name for key in close for name in names if folded[name] == key]
    near = near or [name for name in names if fold(wanted) in folded[name]]
    hint = f"did you mean {listing(near, 3)}?" if near else f"it has {listing(names, 12)}."
    raise ValueError(f"there is no column {quote(wanted)}; {hint}")
