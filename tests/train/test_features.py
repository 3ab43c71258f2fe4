"""Methods, epochs, validation, noise models and warm starts, on the one loop."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import load_digits

import peerjax as pj
from peerjax import methods, train
from peerjax.train import MLP, Config, Data, Settings, _objective, predict, run_parallel, sweep
from peerjax.train._batches import arrange, draw_batch
from peerjax.train._noise import measured_rates
from tests.train.common import CONFIG, DATA, FEATURES, GRID, assert_close, assert_same, pick

KEY = jax.random.key(0)
THREE = DATA._replace(labels=FEATURES[:, :3].argmax(axis=1), validation_rows=np.arange(100, 140))


@dataclasses.dataclass(frozen=True)
class Counting(methods.ELR):
    """ELR on two networks, which also reports what it is shown."""

    networks = 2

    def update(self, state, logits, batch):
        first, state, _ = super().update(state, logits[0], batch)
        second = batch.mean(pj.losses.logistic(logits[1], batch.labels))
        seen = {"step": batch.step, "visited": (state.sum(axis=1) > 0).sum()}
        return first + second, state, seen | {"gap": jnp.abs(logits[0] - logits[1]).mean()}


EVERYTHING = Config(
    model=MLP((8,), 3),
    method=Counting(),
    epochs=8,
    batch_size=32,
    records=4,
    augment=lambda key, features: features.at[:, 3].set(0),
    metrics={"test/entropy": pj.losses.logistic},
    history={"entropy": pj.losses.logistic},
)
NOISE = pj.noise.instance_dependent(0.3)


@pytest.fixture(scope="module")
def runs():
    return sweep(
        THREE,
        EVERYTHING,
        seeds=2,
        noise=NOISE,
        learning_rate=0.05,
        loss_args={"strength": [0.0, 3.0]},
    )


def test_a_method_sees_rows_and_steps_and_its_metrics_are_averaged(runs):
    metrics = runs.result.metrics
    assert runs.result.curves.step[0].tolist() == [10, 20, 30, 40]
    np.testing.assert_allclose(metrics["step"][0], [4.5, 14.5, 24.5, 34.5])
    assert metrics["visited"][0, 1] == 160 and metrics["gap"].min() > 0
    assert runs.settings.loss_args["strength"].tolist() == [0, 0, 3, 3]
    assert (runs.result.curves.loss[2:, -1] < runs.result.curves.loss[:2, -1]).all()


def test_each_seed_draws_its_own_noise_for_all_its_runs(runs):
    noisy = runs.result.noisy_labels
    assert (noisy[0] == noisy[2]).all() and (noisy[0] != noisy[1]).any()
    kept = (noisy[0] == THREE.labels)[THREE.labels == 0].mean()
    assert runs.settings.noise[0, 0, 0] == pytest.approx(kept)


def test_validation_metrics_and_history_score_the_right_rows_and_labels(runs):
    result = pick(runs.result, 3)
    last, best = (predict(EVERYTHING.model, one, FEATURES) for one in (result, result.best))
    entropy = -np.asarray(jax.nn.log_softmax(last))
    np.testing.assert_allclose(
        result.history["entropy"][-1], entropy[np.arange(300), result.noisy_labels], atol=1e-4
    )
    assert result.metrics["test/entropy"][-1] == pytest.approx(
        entropy[np.arange(100), THREE.labels[:100]].mean(), rel=1e-4
    )
    curve = result.metrics["validation_peer_score"]
    pairs = best.argmax(1)[100:140, None] == result.noisy_labels[100:140]
    assert pairs.diagonal().mean() == pytest.approx(result.best.validation_accuracy)
    assert pairs.diagonal().mean() - pairs.mean() == pytest.approx(curve.max(), abs=1e-6)
    assert (best.argmax(1) == THREE.labels)[:100].mean() == pytest.approx(result.best.accuracy)
    assert result.best.step == result.curves.step[np.flatnonzero(curve == curve.max())[-1]]


def test_augmentation_changes_only_the_training_batches(runs):
    # The column that it blanks gets no gradient, so runs of one seed keep the same weights on it.
    kernel = runs.result.variables["params"]["Dense_0"]["kernel"]
    assert (kernel[0, 3] == kernel[2, 3]).all() and (kernel[0, 0] != kernel[2, 0]).any()


@pytest.mark.slow
def test_all_of_that_gives_the_same_on_many_devices_and_from_a_checkpoint(runs, tmp_path):
    settings = Settings(learning_rate=0.05, noise=NOISE)
    result = run_parallel(KEY, THREE, settings, EVERYTHING, checkpoint=tmp_path)
    assert_close(result, pick(runs.result, 2), 2e-3)
    assert_same(run_parallel(KEY, THREE, settings, EVERYTHING, checkpoint=tmp_path), result)
    other = dataclasses.replace(EVERYTHING, method=Counting(momentum=0.5))
    with pytest.raises(ValueError, match=r"differs in method.*momentum was 0.7, now 0.5"):
        run_parallel(KEY, THREE, settings, other, checkpoint=tmp_path)


def test_an_epoch_visits_each_training_row_once_in_a_new_order():
    rows, config = arrange(DATA._replace(test_rows=np.arange(103))), Config(epochs=1, batch_size=10)
    draw = jax.vmap(
        lambda step: (
            draw_batch(KEY, step, rows._replace(features=rows.labels), rows.labels, 0, config).rows
        )
    )
    epochs = np.asarray(jax.jit(draw)(np.arange(60))).ravel()[: 3 * 197].reshape(3, 197)
    assert (np.sort(epochs) == np.arange(103, 300)).all()
    assert np.abs(np.triu(np.corrcoef([np.arange(197), *epochs]), 1)).max() < 0.25


def test_a_warm_start_begins_at_the_given_weights():
    trained = sweep(DATA, CONFIG, **GRID).result
    still = sweep(DATA, CONFIG, **GRID | {"learning_rate": 0.0}, variables=trained.variables)
    assert_same(still.result.variables, trained.variables)
    with pytest.raises(ValueError, match=r"bias'\] must have shape \(9,\)"):
        sweep(DATA, Config(model=MLP((9,))), variables=pick(trained.variables, 0))


def test_a_loss_s_own_defaults_hold_unless_they_are_set():
    def given(settings, loss, **options):
        batch = methods.Batch(jnp.zeros(3, int), None, 0, 1)
        config = Config(loss=loss, **options)
        batch = batch._replace(transition=_objective._true_rates(config, settings))
        return _objective.method_of(config, settings).update((), jnp.zeros(3), batch)[0]

    def own_alpha(logits, labels, alpha=0.1):
        return logits + alpha

    halved = {"alpha_schedule": lambda step: 0.5}
    assert given(Settings(), own_alpha, **halved) == pytest.approx(0.05)
    assert given(Settings(alpha=4.0), own_alpha, **halved) == 2
    flips, identity = Settings(noise=pj.noise.binary(0.25, 0.0)), np.eye(2)
    assert given(flips, lambda z, y, transition=identity: z + transition[0, 1]) == 0
    assert given(flips, lambda z, y, transition: z + transition[0, 1]) == 0.25
    with pytest.raises(ValueError, match="true flip rates, and none are known"):
        given(Settings(), pj.losses.forward_corrected)


def test_an_optimizer_whose_schedule_looks_at_the_rate():
    def optimizer(rate):
        return optax.adamw(optax.warmup_cosine_decay_schedule(0, rate, 5, 30, end_value=0.01))

    config = Config(model=MLP(()), optimizer=optimizer, steps=30, records=1)
    both = sweep(DATA, config, seeds=1, learning_rate=[0.02, 0.2]).result
    ready = sweep(DATA, dataclasses.replace(config, optimizer=optimizer(0.2)), seeds=1).result
    assert_close(pick(both, 1), pick(ready, 0))
    with pytest.raises(ValueError, match="Scale a fixed schedule"):
        jax.eval_shape(lambda rate: train.run(KEY, DATA, Settings(learning_rate=rate), config), 0.1)


def test_rbg_keys_give_their_seed_s_run():
    expected = sweep(DATA, CONFIG, **GRID)
    keys = jax.vmap(functools.partial(jax.random.key, impl="rbg"))(expected.seed)
    assert_same(train.run_many(keys, DATA, expected.settings, CONFIG), expected.result)
    with jax.default_prng_impl("rbg"):
        assert_same(sweep(DATA, CONFIG, **GRID).result, expected.result)


@pytest.fixture(scope="module")
def ten_classes():
    rng = np.random.default_rng(0)
    labels = np.arange(2500) % 10
    features = rng.normal(3.5 * np.eye(10, 40)[labels]).astype(np.float32)
    return Data(features, labels, test_rows=np.arange(500)), Config(
        model=MLP((48,), 10), steps=500, records=2
    )


def test_a_collapse_and_a_loss_that_never_moves_are_reported(ten_classes):
    data, config = ten_classes
    with pytest.warns(UserWarning, match="1 of 1 run.s. collapsed: the loss never changed"):
        sweep(
            data, dataclasses.replace(config, loss=pj.losses.dmi, steps=20, batch_size=16), seeds=1
        )

    def only_two(logits, labels):
        return pj.losses.logistic(logits, labels % 2)

    with pytest.warns(UserWarning, match="of the labels never are"):
        assert sweep(data, dataclasses.replace(config, loss=only_two), seeds=1).result.collapsed[0]


@pytest.mark.slow
@pytest.mark.trains
def test_peer_and_estimated_correction_undo_pair_flips(ten_classes):
    data, config = ten_classes
    found = {
        method: sweep(
            data,
            dataclasses.replace(config, method=method),
            seeds=1,
            noise=pj.noise.pair(10, 0.35),
            learning_rate=0.005,
        ).result
        for method in ("cross_entropy", "forward", "peer")
    }
    plain, forward, peer = (one.curves.accuracy[0, -1] for one in found.values())
    assert peer > 0.85 and min(peer, forward) > plain + 0.05 and not found["peer"].collapsed[0]
    assert found["forward"].metrics["estimated_noise"][0, -1] == pytest.approx(0.35, abs=0.12)


@pytest.mark.parametrize(
    ("changes", "config", "options", "message"),
    [
        ({"validation_rows": np.arange(99, 110)}, {}, {}, "Row 99 is in both"),
        ({"noisy_labels": DATA.labels + 1}, {}, {}, "noisy_labels must lie"),
        ({"noisy_labels": DATA.labels}, {}, {"noise": (0.1, 0.1)}, "Both noise and"),
        ({"test_rows": None}, {"metrics": {"a": pj.losses.hinge}}, {}, "measured on test rows"),
        ({}, {"method": "elr"}, {"loss_args": {"power": 1.0}}, "ELR has no setting 'power'"),
        ({}, {"method": "elr", "loss": pj.losses.hinge}, {}, "Both loss and method"),
        ({}, {"history": {"a": lambda z, y: z.mean()}}, {}, "one value per example"),
    ],
)
def test_bad_input_is_named(changes, config, options, message):
    with pytest.raises(ValueError, match=message):
        sweep(
            DATA._replace(**changes),
            dataclasses.replace(CONFIG, **{"method": None} | config),
            **GRID | {"alpha": None, "noise": None} | options,
        )


@pytest.mark.slow
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.trains
def test_the_default_holds_for_200_epochs(streamed):
    features, truth = load_digits(return_X_y=True)
    features = (features / 16)[order := np.random.default_rng(0).permutation(len(truth))]
    truth = truth[order]
    noisy = np.asarray(pj.flip_labels(KEY, truth, pj.noise.symmetric(10, 0.4)))
    batches = np.random.default_rng(1).integers(500, 1700, (3750, 64))

    def accuracy(**method):
        data = Data(features, truth, test_rows=np.arange(500), noisy_labels=noisy)
        if streamed:
            rows = ((features[one], noisy[one]) for one in batches)
            data = train.Stream(rows, test=(features[:500], truth[:500]))
        config = Config(model=MLP((128, 128), 10), steps=len(batches), records=10, **method)
        return run_parallel(KEY, data, Settings(learning_rate=0.003), config).curves.accuracy

    default = accuracy()
    assert default[-1] > max(0.92, default[0] - 0.02, accuracy(method="cross_entropy")[-1] + 0.2)


@pytest.mark.slow
@pytest.mark.parametrize("rare", [False, True])
@pytest.mark.trains
def test_the_default_config_is_level_with_cross_entropy(rare):
    features, digits = load_digits(return_X_y=True)
    data = Data(features / 16, digits == 3 if rare else digits, test_rows=np.arange(0, 1797, 3))
    config = Config(model=MLP((64,), 2 if rare else 10), records=1)
    default, plain = (
        sweep(data, one, seeds=4, noise=(0.15, 0.3) if rare else None).result.curves.accuracy.mean()
        for one in (config, dataclasses.replace(config, method="cross_entropy"))
    )
    assert default > plain - 0.01 and default > 0.95


@pytest.mark.parametrize("flipped", [slice(100, 200), slice(50, 200)])
def test_test_rows_that_kept_their_labels_do_not_dilute_the_true_rates(flipped):
    labels = np.arange(300) % 2
    noisy = labels.copy()
    noisy[flipped] = 0
    data = Data(np.zeros((300, 1)), labels, noisy_labels=noisy, test_rows=np.arange(100))
    np.testing.assert_allclose(measured_rates(data, 2)[0], [[1, 0], [0.5, 0.5]])
