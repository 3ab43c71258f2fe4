"""How many rows the pool needs, and how many it uses."""

MIN_ROWS = 10
# The pool learns from at most this many rows: fewer with over 10 classes or 500 encoded columns.
MAX_POOL_ROWS = 200_000
