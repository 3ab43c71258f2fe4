"""How many threads the pool's linear algebra may use."""

import contextlib
import functools

from threadpoolctl import ThreadpoolController

from peerjax.pool._sample import Sample

# NumPy and SciPy each keep threads that spin between calls. On small matrices these take more
# from each other, and from the networks, than they give.
_ROWS_WORTH_THREADS = 10_000


def blas_threads(sample: Sample) -> contextlib.AbstractContextManager[object]:
    """Within this, a small sample's matrices are multiplied on one thread."""
    if len(sample.labels) >= _ROWS_WORTH_THREADS:
        return contextlib.nullcontext()
    return _libraries().limit(limits=1, user_api="blas")


@functools.cache
def _libraries() -> ThreadpoolController:
    """Finding them takes longer than a small product does."""
    return ThreadpoolController()
