"""The limit on BLAS threads, which must not outlast a fit."""

from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from peerjax.pool import blas_threads


def threads():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}


@pytest.mark.parametrize(("rows", "expected"), [(500, 1), (50_000, 2)])
def test_only_small_samples_get_one_thread_and_the_users_setting_returns(rows, expected):
    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this BLAS has no threads to set")
        with blas_threads(SimpleNamespace(labels=np.zeros(rows))):
            assert min(threads()) == expected
        assert threads() == {2}
