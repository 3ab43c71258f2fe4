"""What a method may do beyond reading logits, in the one loop."""

import dataclasses
import functools
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import load_digits

import peerjax as pj
from peerjax import losses, methods, train
from peerjax.train import Config, Data, Settings, _convolution
from peerjax.train.runtime import checkpoints
from tests.train.common import (
    DATA,
    FEATURES,
    SETTINGS,
    assert_close,
    assert_same,
    four_devices,
    pick,
)

KEY, PLAIN = jax.random.key(0), SETTINGS._replace(alpha=None)


class Embedding(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        hidden = nn.BatchNorm(not train, momentum=0.5)(nn.Dense(6, use_bias=False)(x))
        return nn.Dense(1)(nn.relu(hidden)), hidden


@dataclasses.dataclass(frozen=True)
class Everything(methods.Method):
    """Uses each means, and reports what it was shown."""

    networks: ClassVar[int] = 2
    averaging: ClassVar[float] = 0.1

    def init(self, task):
        return {"weight": jnp.ones(task.rows), "epochs": 0.0, "rows": 0.0}

    def own_parameters(self, key, task):
        return {"shift": jnp.zeros(())}

    def between_epochs(self, state, logits, batch):
        weight = jnp.exp(-losses.logistic(logits[0] + logits[1], batch.labels))
        return {"weight": weight, "epochs": state["epochs"] + 1, "rows": batch.weights.sum()}

    def train_step(self, state, model, batch):
        features, labels = pj.augment.mixup(batch.key, (batch.views[-1], batch.one_hot(2)))
        logits, embedding = model[0].embed(features)
        values = losses.logistic(logits, labels) * state["weight"][batch.rows]
        values += (model[1](batch.features) - model[0].averaged(batch.features)) ** 2
        loss = batch.mean(values) + (batch.parameters["shift"] - 1) ** 2 + 0.01 * embedding.var()
        seen = {"epochs": state["epochs"], "rows": state["rows"], "views": len(batch.views)}
        return loss, state, seen | batch.parameters


CONFIG = Config(
    model=Embedding(),
    method=Everything(),
    augment=lambda key, x: (x, 1.1 * x),
    schedule=optax.linear_schedule(1.0, 0.5, 4),
    epochs=6,
    batch_size=32,
    records=38,
)


@pytest.fixture(scope="module")
def swept():
    grid = {"seeds": 3, "noise": (0.1, 0.3), "learning_rate": 0.02}
    return train.sweep(DATA, CONFIG, **grid).result


def test_a_method_sees_views_and_all_rows_and_its_parameters_are_trained(swept):
    found = pick(swept.metrics, 0)
    np.testing.assert_array_equal(found["epochs"], np.arange(38) * 32 // 200)
    assert found["rows"][-1] == 200 and set(found["views"]) == {2}
    assert found["shift"][1] == pytest.approx(0.02, abs=1e-5) and found["shift"][-1] > 0.4
    assert train.predict(CONFIG.model, swept, FEATURES).shape == (3, 300)


@four_devices
@pytest.mark.slow
def test_it_is_the_same_on_several_devices_and_resumes_exactly(swept, tmp_path, monkeypatch):
    config = dataclasses.replace(CONFIG, records=3)
    whole = train.run_parallel(KEY, DATA, PLAIN, config)
    assert_close(whole.variables, pick(swept.variables, 0))
    save, options = checkpoints.Store.save, {"checkpoint": tmp_path, "checkpoint_seconds": 0}

    def dying(self, kind, numbers, tree):
        save(self, kind, numbers, tree)
        if numbers == (13,):  # The third epoch's work has yet to be done.
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Store, "save", dying)
        train.run_parallel(KEY, DATA, PLAIN, config, **options)
    assert_same(train.run_parallel(KEY, DATA, PLAIN, config, **options), whole)


def test_a_killed_sweep_resumes_exactly_and_reports_each_record_once(swept, tmp_path):
    grid, seen = {"seeds": 3, "noise": (0.1, 0.3), "learning_rate": 0.02}, []

    def dying(run, step, metrics):
        if step == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train.sweep(DATA, CONFIG, **grid, checkpoint=tmp_path, checkpoint_seconds=0, callback=dying)
    again = train.sweep(
        DATA, CONFIG, **grid, checkpoint=tmp_path, callback=lambda *a: seen.append(a)
    )
    assert_same(again.result, swept)
    own = [(step, metrics["loss"]) for run, step, metrics in seen if run == {"run": 2, "seed": 2}]
    assert own == list(zip(range(4, 39), swept.curves.loss[2, 3:], strict=True))


def test_each_split_has_its_own_epochs():
    weights = np.stack([np.arange(300) < 200, np.arange(300) < 300])
    found = train.sweep(DATA._replace(weights=weights), CONFIG, seeds=2).result.metrics
    np.testing.assert_array_equal(found["epochs"], np.arange(38) * 32 // np.array([[100], [200]]))


def test_the_simple_case_gets_the_embedding_and_stacked_views():
    @dataclasses.dataclass(frozen=True)
    class Simple(methods.Method):
        def update(self, state, logits, batch):
            seen = {"width": batch.embedding.shape[1], "gap": batch.views[1] - batch.features}
            return batch.mean(losses.logistic(logits, batch.labels)), state, seen

    def stacked(key, x):
        return jnp.concatenate([x, x + 3])

    config = Config(model=Embedding(), method=Simple(), augment=stacked, steps=2, records=1)
    found = train.run(KEY, DATA, Settings(), config).metrics
    assert found["width"] == 6 and found["gap"] == pytest.approx(3)


def test_a_schedule_in_epochs_is_one_in_steps():
    def by(**options):
        config = Config(method="gce", epochs=3, batch_size=20, records=1, **options)
        return train.run(KEY, DATA, Settings(learning_rate=0.1), config).variables

    sgd = functools.partial(optax.sgd, momentum=0.9)
    assert_close(
        by(optimizer=sgd, schedule=optax.piecewise_constant_schedule(1.0, {2: 0.1})),
        by(optimizer=lambda rate: sgd(optax.piecewise_constant_schedule(rate, {20: 0.1}))),
        1e-6,
    )


def test_memorisation_is_read_from_the_training_rows():
    config = Config(method="gce", steps=40, records=1, memorisation=True)
    data = DATA._replace(weights=np.arange(300) < 280)
    result = train.run(KEY, data, PLAIN, config)
    guess, noisy = train.predict(config.model, result, FEATURES) > 0, result.noisy_labels
    guess, noisy, truth = (np.asarray(one)[100:280] for one in (guess, noisy, DATA.labels))
    wrong = noisy != truth
    expected = (guess == truth)[~wrong], (guess == truth)[wrong], (guess == noisy)[wrong]
    for name, hits in zip(train.MEMORISATION, expected, strict=True):
        assert result.metrics[name][0] == pytest.approx(hits.mean())


def test_tensorboard_reads_each_run_s_curve_without_an_earlier_run_s(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for rate in (0.1, 0.01):
        config, board = Config(steps=30, records=3), train.TensorBoard(tmp_path)
        runs = train.sweep(DATA, config, seeds=2, learning_rate=rate, callback=board)
    points = EventAccumulator(str(tmp_path / "run=1/seed=1")).Reload().Scalars("loss")
    assert [(one.step, one.value) for one in points] == list(
        zip([10, 20, 30], runs.result.curves.loss[1], strict=True)
    )
    board({"method": "../a/b"}, 1, {"loss": 1.0})
    assert (tmp_path / "method=..%2Fa%2Fb").is_dir()


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((9, 8), {"kernel_size": (3, 2), "strides": 2}),
        ((9, 8), {"kernel_size": (3, 3), "padding": "CIRCULAR", "kernel_dilation": 2}),
        ((9,), {"kernel_size": (4,), "padding": "CAUSAL"}),
        ((5, 6, 7), {"kernel_size": (1, 2, 3), "strides": (2, 1, 3), "padding": "VALID"}),
    ],
)
def test_the_cpu_s_convolution_is_flax_s(shape, options):
    maps = np.random.default_rng(0).normal(size=(2, *shape, 3)).astype(np.float32)
    usual, ours = (
        nn.Conv(4, **options, conv_general_dilated=one) for one in (None, _convolution.by_patches)
    )
    variables = usual.init(KEY, maps)
    assert_close(ours.apply(variables, maps), usual.apply(variables, maps), 1e-5)


def test_a_wide_kernel_is_not_copied_into_patches():
    def program(width):
        layer = nn.Conv(4, (width,), conv_general_dilated=_convolution.by_patches)
        return str(jax.make_jaxpr(layer.init_with_output)(KEY, jnp.ones((2, 300, 3))))

    assert "conv_general" in program(251) and "conv_general" not in program(5)


@pytest.mark.parametrize("method", ["nnpu", "divide_mix"])
def test_a_method_that_waits_for_an_epoch_is_refused_if_none_ends(method):
    with pytest.raises(ValueError, match="end within the first pass"):
        train.sweep(DATA, Config(method=method, epochs=1))


def test_a_method_s_own_figure_for_memorised_wins_and_a_sweep_names_its_noise():
    class Own(methods.Method):
        def update(self, state, logits, batch):
            return batch.mean(losses.logistic(logits, batch.labels)), state, {"memorised": 7.0}

    heard, config = [], Config(method=Own(), steps=2, records=1, memorisation=True)
    listen = {"callback": lambda run, step, metrics: heard.append((run["noise"], metrics))}
    train.sweep(DATA, config, seeds=1, noise=[(0, 0.1), (0, 0.3)], **listen)
    assert [(noise, metrics["memorised"]) for noise, metrics in heard] == [(0, 7), (1, 7)]


def batches(step, form=dict):
    while True:
        order = np.random.default_rng(step // 10).permutation(200) + 100
        rows, step = order[step % 10 * 20 :][:20], step + 1
        parts = {"image": FEATURES[rows], "label": DATA.labels[rows], "index": rows - 100}
        yield parts if form is dict else (parts["image"], parts["label"], None, parts["index"])


STREAM = train.Stream(batches, test={"x": FEATURES[:100], "label": DATA.labels[:100]}, rows=200)


def test_a_stream_of_dictionaries_with_row_numbers_trains_elr_under_fixed_flips():
    @dataclasses.dataclass(frozen=True)
    class Watched(methods.ELR):
        def init(self, task):
            return super().init(task), jnp.full(task.rows, -1)

        def update(self, state, logits, batch):
            loss, targets, _ = super().update(state[0], logits, batch)
            changed = batch.mean(state[1][batch.rows] == 1 - batch.labels)
            wrong = batch.mean(batch.labels != (batch.features[:, 0] > 0))
            after = targets, state[1].at[batch.rows].set(batch.labels)
            return loss, after, {"changed": changed, "wrong": wrong}

    config = Config(method=Watched(), epochs=8, batch_size=20, records=2)
    found = train.run_parallel(KEY, STREAM, PLAIN, config)
    assert found.curves.step[-1] == 80 and found.curves.accuracy[-1] > 0.8
    assert not found.metrics["changed"].any()
    assert found.metrics["wrong"][0] == pytest.approx(0.2, abs=0.07)
    tuples = STREAM._replace(batches=batches(0, tuple))
    assert_same(train.run_parallel(KEY, tuples, PLAIN, config), found)


@pytest.mark.slow
def test_a_study_on_a_stream_is_its_runs_and_resumes(tmp_path, monkeypatch):
    config = Config(method="elr", epochs=2, batch_size=20, records=2)
    plan = {"noise": {"a": (0.1, 0.3)}, "seeds": 2, "settings": {"learning_rate": 0.02}}
    study = pj.study.run(STREAM, config, **plan, out=tmp_path, keep_weights=True)
    alone = train.run_parallel(jax.random.key(1), STREAM, PLAIN, config)
    assert_close(study.weights(1).variables, alone.variables)
    assert study.table["accuracy"][1] == alone.curves.accuracy[-1]
    monkeypatch.setattr("peerjax.study._design.run_parallel", None)
    assert pj.study.run(STREAM, config, **plan, out=tmp_path).markdown() == study.markdown()
    with pytest.raises(ValueError, match="differs in data"):
        pj.study.run(STREAM._replace(test=DATA[:2]), config, **plan, out=tmp_path)
    edited = STREAM._replace(batches=lambda step: batches(step + 10 * (step > 0)))
    with pytest.raises(ValueError, match="differs in data"):
        pj.study.run(edited, config, **plan, out=tmp_path)
    with pytest.raises(ValueError, match="reads all rows between epochs"):
        pj.study.run(STREAM, config, methods=["gce", "nnpu"])
    with pytest.raises(ValueError, match="from its start"):
        pj.study.run(STREAM._replace(batches=batches(0)), config, **plan)


@pytest.mark.parametrize(
    ("stream", "method", "message"),
    [
        (STREAM._replace(rows=None), "elr", r"pass Stream\(rows=...\)"),
        (STREAM._replace(rows=50), "elr", r"row numbers must lie in 0\.\.49"),
        (STREAM, "divide_mix", "reads all rows between epochs"),
        (
            train.Stream([(FEATURES[:20], DATA.labels[:20])], rows=9),
            "elr",
            "a whole number for each",
        ),
        (train.Stream([{"a": 1, "b": 2, "label": 3}]), "gce", "has the keys 'a', 'b', 'label'"),
    ],
)
def test_what_a_stream_lacks_is_named(stream, method, message):
    with pytest.raises(ValueError, match=message):
        train.run_parallel(KEY, stream, Settings(), Config(method=method, batch_size=20, steps=3))


@pytest.mark.slow
@pytest.mark.trains
def test_the_leading_methods_hold_where_cross_entropy_memorises():
    features, labels = load_digits(return_X_y=True)
    study = pj.study.run(
        Data(features[:900] / 16, labels[:900]),
        Config(model=train.MLP((128, 128), 10), epochs=150, records=1),
        methods=["cross_entropy", "elr_plus", "sop", "divide_mix"],
        noise={"uniform": pj.noise.symmetric(10, 0.4)},
        settings={"learning_rate": 0.003},
        seeds=2,
    )
    memorised = study.table.groupby("method")["memorised"].mean()
    assert memorised.pop("cross_entropy") > 0.9 and memorised.max() < 0.3
    assert study.compare("cross_entropy")["difference"].min() > 0.15
