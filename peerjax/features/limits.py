"""Sizes beyond which a table is refused, before any long work, or thinned."""

MAX_ENCODED_COLUMNS = 10_000
# A text column's rarer values share one code with the values never seen in training.
MAX_CATEGORIES = 100
# Sparse input is made dense.
MAX_DENSE_CELLS = 200_000_000
