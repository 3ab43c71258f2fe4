import dataclasses
import functools
import types

import jax
import numpy as np
import optax
import pytest

import peerjax as pj
from peerjax.train import MLP, Config, Data, Settings, predict, run, run_many, sweep
from peerjax.train.runtime import placement
from tests.train.common import (
    CONFIG,
    DATA,
    FEATURES,
    GRID,
    Regularised,
    assert_close,
    four_devices,
    pick,
)


@pytest.fixture(scope="module")
def grid():
    return sweep(DATA, CONFIG, **GRID)


def test_a_run_alone_equals_the_same_run_in_a_sweep(grid):
    assert grid.seed.tolist() == [0, 1, 2] * 3
    assert grid.result.curves.step[0].tolist() == [15, 31, 46, 62]
    alone = jax.jit(run, static_argnums=3)
    for index in (1, 5):
        key, settings = jax.random.key(grid.seed[index]), pick(grid.settings, index)
        assert_close(alone(key, DATA, settings, CONFIG), pick(grid.result, index))


@four_devices
def test_one_device_in_chunks_equals_four(grid, monkeypatch):
    assert placement.layout(9, 1, 1) == (4, 3)
    monkeypatch.setattr(placement, "layout", lambda *sizes: (1, 2))
    assert_close(sweep(DATA, CONFIG, **GRID).result, grid.result)


def test_curves_score_the_test_rows_against_unflipped_labels(grid):
    accuracy = ((predict(CONFIG.model, grid.result, FEATURES) > 0) == DATA.labels)[:, :100].mean(1)
    np.testing.assert_allclose(grid.result.curves.accuracy[:, -1], accuracy, atol=1e-6)
    assert accuracy[6:].mean() > 0.85
    assert 0.1 < (grid.result.noisy_labels != DATA.labels).mean() < 0.3
    assert predict(CONFIG.model, pick(grid.result, 0), FEATURES).shape == (300,)


def test_test_labels_do_not_reach_training(grid):
    changed = DATA._replace(labels=np.where(np.arange(300) < 100, 1 - DATA.labels, DATA.labels))
    assert_close(sweep(changed, CONFIG, **GRID).result.variables, grid.result.variables)


def test_a_diverged_run_is_marked_and_spoils_no_other():
    config = dataclasses.replace(CONFIG, method=pj.losses.squared, optimizer=optax.sgd)
    mixed = sweep(DATA, config, seeds=4, learning_rate=[0.05, 1e4]).result
    calm = sweep(DATA, config, seeds=4, learning_rate=[0.05, 0.05]).result
    assert mixed.diverged.tolist() == [False] * 4 + [True] * 4
    assert np.isnan(mixed.curves.accuracy[4:, -1]).all()
    assert_close(pick(mixed, slice(4)), pick(calm, slice(4)))


@pytest.mark.parametrize("loss", [pj.losses.logistic, functools.partial(pj.peer_loss, alpha=0.0)])
def test_weights_and_splits_choose_the_rows(loss):
    # With no features to go on, the intercept learns the weighted share of label 1.
    labels = np.arange(300) % 2
    data = Data(
        np.zeros((300, 1)), labels, weights=np.stack([1.0 + 3 * labels, 1.0 - 0.75 * labels])
    )
    config = Config(model=MLP(()), loss=loss, steps=400, records=1)
    result = sweep(data, config, seeds=2, learning_rate=0.03).result
    shares = jax.nn.sigmoid(predict(config.model, result, data.features)[:, 0])
    np.testing.assert_allclose(shares, [0.8, 0.2], atol=0.04)


def test_l2_shrinks_and_a_zero_schedule_turns_the_peer_term_off():
    keys = jax.vmap(jax.random.key)(np.zeros(2, int))
    settings = Settings(alpha=0.0, learning_rate=0.02, l2=np.array([0.0, 1.0]))
    plain = run_many(keys, DATA, settings, CONFIG)
    norms = np.square(plain.variables["params"]["Dense_0"]["kernel"]).sum(axis=(1, 2))
    assert norms[1] < 0.1 * norms[0]
    config = dataclasses.replace(CONFIG, alpha_schedule=optax.constant_schedule(0.0))
    assert_close(run_many(keys, DATA, settings._replace(alpha=1.0), config), plain)


def test_dropout_batch_statistics_three_classes_and_a_ready_optimizer():
    data = DATA._replace(features=FEATURES + 5, labels=FEATURES[:, :3].argmax(axis=1))
    config = Config(
        model=Regularised(),
        loss=pj.losses.forward_corrected,
        optimizer=optax.adamw(0.02),
        steps=200,
    )
    result = sweep(data, config, seeds=2, noise=pj.noise.pair(3, 0.3)).result
    assert result.curves.accuracy[:, -1].min() > 0.75
    assert np.abs(result.variables["batch_stats"]["BatchNorm_0"]["mean"]).max() > 1


def test_progress_is_shown_on_request(grid, capsys):
    sweep(DATA, CONFIG, **GRID, progress=True)
    assert "Training 9 runs" in capsys.readouterr().err


def test_a_pipe_gets_a_line_now_and_then(grid, capsys, monkeypatch):
    sweep(DATA, CONFIG, **GRID)
    assert not capsys.readouterr().err
    monkeypatch.setattr("peerjax.train.runtime.progress._LINE_SECONDS", 1e-9)
    sweep(DATA, CONFIG, **GRID)
    printed = capsys.readouterr().err
    assert "Training 9 runs: 50% after 00:00\n" in printed and "\r" not in printed


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"features": np.where(np.eye(300, 4, -7), np.nan, FEATURES)}, {}, "row 7, column 0"),
        ({"labels": DATA.labels * 2}, {}, r"labels must lie in 0\.\.1"),
        ({"labels": DATA.labels - 1}, {}, "found -1"),
        ({"labels": DATA.labels * 1.0}, {}, "labels must be integers"),
        ({"labels": DATA.labels[1:]}, {}, "labels must have shape"),
        ({"labels": DATA.labels | 1}, {}, "all have the label 1.*swap the sides"),
        ({"noisy_labels": np.roll(DATA.labels, 7)}, {}, "another row order"),
        ({}, {"noise": pj.noise.fixed(np.roll(DATA.labels, 7))}, "another row order"),
        ({"weights": -np.ones(300)}, {}, "weights must be finite and non-negative"),
        ({"weights": np.arange(300) < 102}, {}, "at least 3 rows"),
        ({"weights": np.ones((3, 300))}, {}, "3 splits for 8 seeds"),
        ({"test_rows": np.array([300])}, {}, "test_rows must lie"),
        ({}, {"noise": (0.5, 0.5)}, "sum to less than 1"),
        ({}, {"noise": [(0.1, 0.1), (0.7, 0.4)]}, "sum to less than 1"),
        ({}, {"noise": (-0.1, 0.2)}, "from 0 to 1"),
        ({}, {"noise": np.eye(3)}, r"\[2, 2\] transition"),
        ({}, {"learning_rate": -1.0}, "learning_rate must be"),
        ({}, {"alpha": []}, "alpha is empty"),
        ({}, {"seeds": 0}, "seeds must be"),
    ],
)
def test_bad_input_is_refused_before_compiling(changes, options, message, monkeypatch):
    monkeypatch.setattr("peerjax.train.rounds.train", None)
    with pytest.raises((ValueError, TypeError), match=message):
        sweep(DATA._replace(**changes), CONFIG, **options)


def test_a_setting_that_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="alpha was given"):
        sweep(DATA, Config(loss=pj.losses.logistic), seeds=1, alpha=[0.0, 1.0])
    with pytest.raises(ValueError, match="learning_rate was given"):
        sweep(DATA, Config(optimizer=optax.adam(0.1)), seeds=1, learning_rate=0.1)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_narrow_layout_changes_neither_weights_nor_derivatives(classes, monkeypatch):
    def everything():
        model = MLP((5, 6), classes)
        variables = model.init(jax.random.key(0), FEATURES)
        score = functools.partial(model.apply, features=FEATURES)
        gradient = jax.grad(lambda variables: jax.numpy.sin(score(variables)).mean())(variables)
        return variables, gradient, jax.jvp(score, (variables,), (gradient,))

    by_column = jax.jit(lambda: everything())()
    monkeypatch.setattr("peerjax.train._mlp._NARROW_HIDDEN", 0)
    assert_close(by_column, jax.jit(lambda: everything())(), 1e-5)


def test_many_test_rows_are_scored_in_blocks():
    data = DATA._replace(test_rows=np.arange(2500) % 97)
    result = sweep(data, CONFIG, seeds=1).result
    right = (predict(CONFIG.model, result, FEATURES)[0] > 0) == DATA.labels
    assert result.curves.accuracy[0, -1] == pytest.approx(right[data.test_rows].mean())


def test_large_results_go_to_a_file_and_stay_the_same(grid, monkeypatch):
    monkeypatch.setattr("peerjax.train.rounds._SPILL_BYTES", 2000)
    monkeypatch.setattr(placement, "layout", lambda *sizes: (1, 2))
    result = sweep(DATA, CONFIG, **GRID).result
    assert isinstance(result.noisy_labels.base.base, np.memmap)
    assert_close(result, grid.result)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators have their own memory")
def test_cpu_devices_share_one_copy_of_the_data():
    shards = placement.replicate(FEATURES.astype(float), 4).addressable_shards
    assert len({shard.data.unsafe_buffer_pointer() for shard in shards}) == 1


def test_a_round_fits_the_memory_of_an_accelerator(monkeypatch):
    device = types.SimpleNamespace(memory_stats=lambda: {"bytes_limit": 2**30})
    monkeypatch.setattr(jax, "local_devices", lambda: [device, device])
    monkeypatch.setattr(placement, "on_cpu", lambda: False)
    assert placement.layout(4096, 2**15, 2**16) == (2, 2048)
    assert placement.layout(4096, 2**15, 2**20) == (2, 256)


def test_arguments_of_the_wrong_kind_are_named():
    with pytest.raises(TypeError, match=r"data must be peerjax\.train\.Data"):
        sweep((DATA.features, DATA.labels), CONFIG)
    with pytest.raises(TypeError, match=r"such as \(16,\)"):
        MLP(16)
