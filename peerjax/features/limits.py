"""Sizes beyond which a table is refused, before any long work, or thinned."""

import numpy as np
import pandas as pd

MAX_ENCODED_COLUMNS = 10_000
# The values of a column that get a dense indicator. With more, each also gets a sparse one.
MAX_CATEGORIES = 100
# Sparse input is made dense.
MAX_DENSE_CELLS = 200_000_000
# The start of a longer text says enough about its class, and bounds the memory of a row.
MAX_TEXT_LENGTH = 10_000
# A text column keeps its commonest n-grams.
MAX_NGRAMS = 2**18
# Decoded, such an image takes 320 MB. It is just below the size at which Pillow warns.
MAX_IMAGE_PIXELS = 80_000_000
# These many rows show at little cost whether a column varies.
_GLIMPSE = 1000


def check_size(columns: int) -> None:
    if columns > MAX_ENCODED_COLUMNS:
        raise ValueError(
            f"The features encode to {columns:,} columns or more, over the limit of "
            f"{MAX_ENCODED_COLUMNS:,}; drop some or reduce their dimension first."
        )


def check_width(frame: pd.DataFrame) -> None:
    """Refuses at once a frame with too many columns of numbers that vary."""
    if len(frame) and frame.shape[1] > MAX_ENCODED_COLUMNS:
        numbers = (
            frame.iloc[:_GLIMPSE].select_dtypes(["number", "bool"]).to_numpy(float, na_value=np.nan)
        )
        check_size(int((np.fmin.reduce(numbers) < np.fmax.reduce(numbers)).sum()))
