"""The neural members, and the traced programs that later processes reuse."""

import jax
import numpy as np
import pytest

from peerjax.pool import draw_sample
from peerjax.pool._networks import _program, fit_networks, start_compiling
from peerjax.pool._programs import traced
from peerjax.train.runtime import placement


def test_each_network_learns_and_holds_its_fold_out():
    rng = np.random.default_rng(0)
    truth, flipped = np.arange(400) % 2, rng.random(400) < 0.2
    features = rng.normal(size=(400, 30)).astype(np.float32)
    features[:, 0] += 4 * truth - 2
    sample = draw_sample(features, truth ^ flipped, np.ones(400), None, rng)[1]
    transition = np.array([[0.8, 0.2], [0.2, 0.8]])
    for family in fit_networks(start_compiling(sample).result(), sample, transition, rng):
        leanings = family.scores[:, :, 0] * (2 * truth - 1)
        assert (leanings > 0).mean(axis=1).min() > 0.8
        # A network that had seen a flipped row would lean towards the flip.
        means = [leanings[:, rows].mean(axis=1) for rows in (flipped, ~flipped)]
        np.testing.assert_allclose(*means, atol=0.2)
        assert np.mean((family.build(np.ones(2))(features)[:, 0] > 0) == truth) > 0.85


def test_the_program_is_compiled_with_the_options_of_a_busy_cpu(monkeypatch):
    monkeypatch.setattr(placement, "compiler_options", lambda *_, **__: {"xla_unknown": 1})
    with pytest.raises(RuntimeError, match="xla_unknown"):
        _program.__wrapped__(2, 1024, 32, 1)


def test_options_that_xla_has_dropped_cost_only_their_own_set(monkeypatch):
    monkeypatch.setattr(placement, "on_cpu", lambda: True)
    monkeypatch.setattr(placement, "_BUSY_CPU_OPTIONS", busy := {"xla_dump_to": ""})
    monkeypatch.setattr(placement, "_BRIEF_OPTIONS", brief := {"xla_disable_hlo_passes": "cse"})
    assert placement.compiler_options(1024, brief=True) == busy | brief
    assert placement.compiler_options(1024) == busy
    assert placement.compiler_options(0, brief=True) == brief
    monkeypatch.setattr(placement, "_BRIEF_OPTIONS", {"xla_unknown": 1})
    assert placement.compiler_options(1024, brief=True) == busy


def test_a_program_is_traced_once_and_again_if_its_file_is_damaged(tmp_path, monkeypatch):
    pytest.importorskip("flatbuffers")
    monkeypatch.setattr("peerjax.pool._programs._cache_folder", lambda: tmp_path)
    made = []

    def run(size):
        def make():
            made.append(size)
            return lambda values: 2 * values

        program = traced("double", make, [jax.ShapeDtypeStruct((size,), np.float32)])
        assert program(np.ones(size, np.float32)).tolist() == [2] * size

    for size in (2, 2, 3):
        run(size)
    assert made == [2, 3]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    run(2)
    assert made == [2, 3, 2]
