"""The code in a sheet's `design` column, which lets each row vouch for itself.

A row's chance of being drawn would tell the checker how much the model doubts its label, so the
code is masked. That keeps it from the eye, and is no secret. It holds only letters and digits, in
any case, so that a spreadsheet leaves it alone.
"""

import base64
import hashlib
import struct
from typing import NamedTuple

import numpy as np
import pandas as pd

_VERSION = "d"
# Five bytes make eight characters, so that the code needs no padding. Format 1 ends before them.
_NAME_BYTES = 5
_LAYOUT = struct.Struct(f"<IIIHIIIIHf{_NAME_BYTES}s")
_CHECK_BYTES, _DIGEST_BYTES = 4, 4


class Ticket(NamedTuple):
    """One drawn row.

    Attributes:
        sheet: Shared by the rows of one draw.
        sequence: With `tally`, the `fingerprints` of the table.
        round: Counts from 1.
        known: How many rows had been checked before, and were left out of the draw.
        order: The row's turn on the sheet, from 1.
        points: With `arc`, as in `Draw`.
        row: The row's position in the table.
        given: Its label, as one of the `ranks`.
        name: The `name_digest` of that label; zeros in format 1.
    """

    sheet: int
    sequence: int
    tally: int
    round: int
    known: int
    order: int
    points: int
    row: int
    given: int
    arc: float
    name: bytes


def digest(*arrays: np.ndarray) -> int:
    """32 bits that identify arrays of whole numbers, on any platform."""
    content = b"|".join(np.asarray(array, "<i8").tobytes() for array in arrays)
    return int.from_bytes(hashlib.blake2b(content, digest_size=_DIGEST_BYTES).digest(), "little")


def name_digest(label: object) -> bytes:
    spelt = str(label).casefold().encode(errors="replace")
    return hashlib.blake2b(spelt, digest_size=_NAME_BYTES).digest()


def fingerprints(given: np.ndarray) -> tuple[int, int]:
    """Of the labels in their order, and in any order. Neither depends on how they are spelt."""
    codes = pd.factorize(given)[0]
    return digest(codes), digest(np.sort(np.bincount(codes)))


def size_when_drawn(given: np.ndarray, ticket: Ticket) -> int | None:
    """How many labels the table had when the ticket was drawn, if it has only grown since."""
    codes = np.asarray(pd.factorize(given)[0], "<i8")
    state = hashlib.blake2b(codes[: ticket.row].tobytes(), digest_size=_DIGEST_BYTES)
    for size in range(ticket.row + 1, len(codes) + 1):
        state.update(codes[size - 1 : size].tobytes())
        is_same = int.from_bytes(state.digest(), "little") == ticket.sequence
        if is_same and fingerprints(given[:size])[1] == ticket.tally:
            return size
    return None


def ranks(given: np.ndarray) -> np.ndarray:
    """The labels' codes without gaps, so that a class that no row has does not shift them."""
    return np.unique(given, return_inverse=True)[1]


def encode(ticket: Ticket) -> str:
    content = _LAYOUT.pack(*ticket)
    check = _check(content)
    return _VERSION + base64.b32encode(check + _masked(content, check)).decode().lower()


def decode(code: object) -> Ticket | None:
    """The ticket, or None if the code is damaged."""
    text = str(code).strip().lower()
    try:
        raw = base64.b32decode(text.removeprefix(_VERSION), casefold=True)
    except ValueError:
        return None
    check = raw[:_CHECK_BYTES]
    content = _masked(raw[_CHECK_BYTES:], check)
    is_whole = _LAYOUT.size - len(content) in (0, _NAME_BYTES) and _check(content) == check
    return Ticket(*_LAYOUT.unpack(content.ljust(_LAYOUT.size, b"\0"))) if is_whole else None


def _check(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=_CHECK_BYTES).digest()


def _masked(content: bytes, key: bytes) -> bytes:
    mask = hashlib.shake_128(key).digest(len(content))
    return bytes(one ^ other for one, other in zip(content, mask, strict=True))
