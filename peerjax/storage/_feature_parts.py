"""The stored name and fields of each part of an encoder. See `_parts` for the rules."""

from peerjax.features import CategoryColumn, Encoder, NumberColumn

FEATURE_PARTS: dict[str, tuple[type, str]] = {
    "Encoder": (Encoder, "parts notes"),
    "NumberColumn": (NumberColumn, "name median width mean gain missing_share"),
    "CategoryColumn": (CategoryColumn, "name levels shares"),
}
